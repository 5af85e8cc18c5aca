"""Which paths are the workspace, which hold secrets and which run code later. The policy and the sandbox share it.

Names are compared without regard to case, since `.ENV` opens `.env` on a case-blind disk. In the globs here, `*`
stays within one name.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from yuuki_runtime.system.key_files import ENDINGS, holds_private_key, is_private_key
from yuuki_runtime.system.links import linked_among, links_inside

# Names of files, in any folder. A folder of such a name, like a virtual environment in `.env`, hides nothing below it.
SECRET_NAMES = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".dev.vars"),
    *(".npmrc", ".pypirc", ".netrc", "_netrc", ".git-credentials", ".pgpass", ".my.cnf", ".htpasswd", ".vault-token"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("credentials.json", ".credentials.json", "client_secret*.json", "service-account*.json", "kubeconfig"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", "*.tfstate", "*.tfstate.backup"),
)
# Exceptions to those: templates, and certificates. A `.key` or `.pem` that has content is judged by that instead.
PUBLIC_NAMES = (
    *(glob for word in ("example", "sample", "template", "dist") for glob in (f"*.{word}", f"{word}.env")),
    *(".env.defaults", ".env.schema", ".env.tpl", "*.example.env", "*.d.ts"),
    *("cacert.pem", "cert.pem", "ca.pem", "roots.pem", "*-bundle.pem", "fullchain.pem", "chain.pem", "public.pem"),
)
# Names of folders, anywhere, with all that is in them.
SECRET_FOLDERS = (".ssh", ".aws", ".gnupg", ".kube")
# Files and folders below the user's home.
HOME_SECRETS = (
    *SECRET_FOLDERS,
    *(".npmrc", ".pypirc", ".netrc", ".git-credentials", ".pgpass", ".my.cnf", ".vault-token", ".s3cfg", ".boto"),
    *(".azure", ".oci", ".docker/config.json", ".password-store", ".terraform.d/credentials.tfrc.json"),
    *(".config/gcloud", ".config/gh", ".config/glab-cli", ".config/hub", ".config/op", ".config/rclone"),
    *(".config/git/credentials", ".config/sops", ".config/github-copilot", ".config/containers/auth.json"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml"),
    *(".gradle/gradle.properties", ".cache/huggingface/token", ".cache/huggingface/stored_tokens"),
    *(".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json"),
    *(".bash_history", ".zsh_history", ".python_history", ".psql_history", ".local/share/fish/fish_history"),
    *(".local/share/keyrings", ".local/share/python_keyring", ".mozilla", ".config/google-chrome", ".config/chromium"),
    *("Library/Keychains", "Library/Cookies", "Library/Safari"),
    *("Library/Application Support/Google/Chrome", "Library/Application Support/Firefox"),
)
SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets", "/private/etc/master.passwd")
_OF_PROCESSES = ("/proc/*/environ", "/proc/*/mem", "/proc/*/task/*/environ", "/proc/*/task/*/mem")

# Inside a git folder, which is `.git` or one of a submodule or a worktree below it.
GIT_CODE_LATER = ("hooks", "config", "config.worktree", "commondir")
# Yuuki obeys these itself. The sandbox keeps them read-only, like those of git.
GUARDED = (".yuuki", ".mcp.json")
# Files and folders, below any folder, that some program obeys without being asked to.
PROJECT_CODE_LATER = (
    *GUARDED,
    *(".envrc", ".husky", ".githooks", ".pre-commit-config.yaml"),
    *(".vscode/tasks.json", ".vscode/settings.json", ".vscode/mcp.json", ".cursor/mcp.json", ".cursor/hooks.json"),
    *(".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".codex/config.toml"),
    ".gemini/settings.json",
)
CODE_LATER = (*(f".git/{name}" for name in GIT_CODE_LATER), *PROJECT_CODE_LATER)
# A program that is linked into this folder is mostly a project's own build, so only the folder counts.
_HOME_PROGRAMS = ".local/bin"
HOME_CODE_LATER = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".zshrc", ".zshenv", ".zprofile"),
    *(".zlogin", ".config/fish", ".gitconfig", ".config/git", ".config/autostart", ".config/systemd", _HOME_PROGRAMS),
    *("Library/LaunchAgents", ".ssh/config", ".ssh/rc", ".ssh/authorized_keys"),
)
# Other agents' lists of what their tools refuse to open. A `.clineignore` only keeps paths out of listings.
IGNORE_FILES = (".cursorignore", ".geminiignore", ".aiexclude", ".codeiumignore", ".rooignore")


def is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2].casefold() in IGNORE_FILES and os.path.lexists(path)


def _either(globs: Iterable[str]) -> str:
    return "(?:" + "|".join(re.escape(glob.casefold()).replace(r"\*", "[^/]*") for glob in globs) + ")"


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    return path.startswith(folder) and (folder == "/" or path[len(folder) : len(folder) + 1] in ("", "/"))


class _Expressions:
    def __init__(self, user_home: str) -> None:
        home = re.escape(user_home.rstrip("/").casefold())
        self.secret_name = re.compile(rf"(?!{_either(PUBLIC_NAMES)}\Z){_either(SECRET_NAMES)}").fullmatch
        self.secret_folder = re.compile(rf"/{_either(SECRET_FOLDERS)}(?:/|\Z)").search
        fixed = rf"{home}/{_either(HOME_SECRETS)}|{_either(SYSTEM_SECRETS + _OF_PROCESSES)}"
        self.secret_path = re.compile(rf"(?:{fixed})(?:/|\Z)").match
        inner_git = rf"\.git/(?:modules|worktrees)/.+/{_either(GIT_CODE_LATER)}"
        # As a file, `.git` says where the hooks and the settings are.
        self.code_later = re.compile(rf"(?s)/(?:{_either(CODE_LATER)}|{inner_git}|\.git\Z)(?:/|\Z)").search
        self.home_code_later = re.compile(rf"{home}/{_either(HOME_CODE_LATER)}(?:/|\Z)").match


@dataclass(frozen=True)
class Places:
    """All paths are absolute, with links resolved."""

    workspace: str
    user_home: str
    # Folders that count as workspace too.
    extra_dirs: tuple[str, ...]
    # Yuuki's settings and data folders. They are secret, except for a workspace inside them and what `is_open`.
    own: tuple[str, ...]
    artifacts: str
    # The store's files all start with this. Opening one in the runtime would drop its locks, so no mode allows it.
    database: str
    # The user's and the workspace's memory file. Later sessions follow what is in them.
    memory: tuple[str, ...] = ()
    # Such as skills' folders.
    readable: tuple[str, ...] = ()
    # Claude Code's settings files that have deny or ask rules, and where those that are links lead.
    rule_files: tuple[str, ...] = ()
    # The user's settings and hooks that are links, as into a repository of dotfiles. They are not resolved.
    linked_settings: tuple[str, ...] = ()
    # Holds the session's own temp folders. It lies in Yuuki's data folder, but is no secret.
    temp: str = ""

    def opening(self, paths: Iterable[str]) -> "Places":
        """These become `readable`, but for one that holds the whole home folder or one of Yuuki's."""
        wide = (self.user_home, *self.own)
        readable = tuple(sorted({path for path in paths if not any(within(folder, path) for folder in wide)}))
        return replace(self, readable=readable) if readable else self

    def is_open(self, path: str) -> bool:
        """Whether it may be read unasked wherever it lies, unless its name makes it a secret."""
        return path in self.memory or any(within(path, folder) for folder in (self.artifacts, *self.readable))

    def is_temp(self, path: str) -> bool:
        return bool(self.temp) and within(path, self.temp)

    @cached_property
    def roots(self) -> tuple[str, ...]:
        """The folders that count as workspace. One that holds the whole home folder is too much to count."""
        return tuple(root for root in (self.workspace, *self.extra_dirs) if not within(self.user_home, root))

    def is_secret(self, path: str, content: bytes | None = None) -> bool:
        """`content` is that of an earlier version. Without it, a `.key` or `.pem` is looked at on the disk."""
        folded, known = path.casefold(), self._expressions
        name, is_key = folded.rpartition("/")[2], None
        if name.endswith(ENDINGS) and not name.startswith(".env"):
            is_key = is_private_key(content) if content else holds_private_key(path)
        if is_key or (is_key is None and known.secret_name(name)):
            return True
        if known.secret_folder(folded) or known.secret_path(folded):
            return True
        if any(within(folded, target.casefold()) for target in self.linked_secrets):
            return True
        return self._is_own(folded) and not self.is_open(path)

    def is_own(self, path: str) -> bool:
        return self._is_own(path.casefold())

    def runs_later(self, path: str) -> bool:
        """Whether writing here can make some program run code, with nobody asking for it."""
        folded, known = path.casefold(), self._expressions
        # A workspace may itself lie below such a name, like a worktree in `~/.yuuki`.
        inner = folded[len(self.workspace.casefold()) :] if within(path, self.workspace) else folded
        is_obeyed = self._is_own(folded) or any(within(folded, x.casefold()) for x in self.linked_code)
        return is_obeyed or bool(known.code_later(inner) or known.home_code_later(folded))

    @cached_property
    def links_to_code(self) -> tuple[str, ...]:
        """`linked_settings`, and what runs code later in the home folder by way of a link. They are not resolved."""
        home = self.user_home
        inner = links_inside((f"{home}/{name}" for name in HOME_CODE_LATER if name != _HOME_PROGRAMS), deep=True)
        return (*self.linked_settings, *linked_among(home, HOME_CODE_LATER), *inner)

    @cached_property
    def linked_code(self) -> tuple[str, ...]:
        return self._targets(self.links_to_code)

    @cached_property
    def linked_secrets(self) -> tuple[str, ...]:
        """Where links lead from the secrets of the home folder."""
        inner = links_inside((f"{self.user_home}/{name}" for name in SECRET_FOLDERS), deep=False)
        return self._targets([*linked_among(self.user_home, HOME_SECRETS), *inner])

    def _targets(self, links: Iterable[str]) -> tuple[str, ...]:
        # People switch off a history or a service with a link to the null device.
        targets = {*map(os.path.realpath, links)} - {os.devnull}
        return tuple(sorted(path for path in targets if not within(self.user_home, path)))

    def rules_at(self, path: str) -> str | None:
        """The file of rules that a change to `path` could replace: itself, or one in this `.claude` folder."""
        folded = path.casefold()
        is_folder = folded.endswith("/.claude")
        return next(
            (x for x in self.rule_files if x.casefold() == folded or (is_folder and within(x.casefold(), folded))), None
        )

    def _is_own(self, folded: str) -> bool:
        for folder, inner_roots in self._own:
            if within(folded, folder) and not any(within(folded, root) for root in inner_roots):
                return True
        return False

    @cached_property
    def _own(self) -> list[tuple[str, list[str]]]:
        roots, folders = [x.casefold() for x in (*self.roots, self.temp)], {folder.casefold() for folder in self.own}
        return [(folder, [root for root in roots if root != folder and within(root, folder)]) for folder in folders]

    @cached_property
    def _expressions(self) -> _Expressions:
        return _Expressions(self.user_home)
