"""What the user, the project and their plugins define, and where. `trust.check` says which of it may run."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from yuuki_runtime.config.home import Home
from yuuki_runtime.extensions.other_agents import users_hook_files
from yuuki_runtime.system.repository import from_repository_root, real_user_home

# The events whose hooks keep something from happening, with how a misspelt name is recognised.
GUARDS = {"PreToolUse": r"(?i)pre.?tool", "UserPromptSubmit": r"(?i)prompt.?submit"}
# In the place of a file, for a server that the host gave.
FROM_HOST = "the host"
_HOOK_FILES = (".yuuki/hooks.json", ".claude/settings.json", ".claude/settings.local.json")


def _always() -> bool:
    return True


class ServerDefinition(NamedTuple):
    """An MCP server. `config` is its JSON object as written: unchecked, and with no `${VAR}` expanded."""

    name: str
    config: dict[str, Any]
    file: str
    # The folder that it starts in.
    base: str
    # What `${CLAUDE_PLUGIN_ROOT}` stands for.
    plugin_root: str | None = None
    # Whether it and its scripts are still as accepted. It blocks. Ask just before a start that comes later.
    still_trusted: Callable[[], bool] = _always
    # What `${CLAUDE_PROJECT_DIR}` stands for, if a folder above the project defines it.
    project: str = ""


class Gap(NamedTuple):
    """A path where a guard may have been left out, with as much about that guard as could be read."""

    file: str
    events: tuple[str, ...] = tuple(GUARDS)
    matcher: str = ""


class Hook(NamedTuple):
    event: str
    matcher: str
    command: str
    # With these, `command` is a program and no shell reads it.
    args: list[str] | None
    timeout: float
    file: str
    plugin_root: str | None = None
    # A rule like `Bash(git *)` that narrows the matcher.
    condition: str = ""
    still_trusted: Callable[[], bool] = _always
    # Set on the stand-in for a guard that cannot run: why not, and what to do.
    out_of_order: str = ""
    # Set on the stand-in for a guard that Yuuki can never run. It is not broken, so its prompts are not refused.
    asks: bool = False
    # As its entry says. None leaves it to `containment`.
    sandbox: bool | None = None
    of_project: bool = False
    # Nothing waits for it, so it decides nothing.
    in_background: bool = False
    # A skill's hook waits until the skill has been loaded.
    is_in_use: Callable[[], bool] = _always
    # The scope of the folder above the workspace whose file defines it, and where it runs.
    above: "Scope | None" = None


class Plugin(NamedTuple):
    """All paths exist. One of `skills` holds skill folders or is one; any other is a folder or a `.md` file."""

    name: str
    root: str
    skills: Sequence[str] = ()
    commands: Sequence[str] = ()
    agents: Sequence[str] = ()


class Definitions(NamedTuple):
    """The user's come first. Of servers that share a name, only the project's is here."""

    servers: Sequence[ServerDefinition] = ()
    hooks: Sequence[Hook] = ()
    plugins: Sequence[Plugin] = ()
    # What is broken or waits for trust, in words for a person.
    problems: Sequence[str] = ()


class Scope(NamedTuple):
    """Definitions are read from `project` and trusted for it. They run in `workspace`, which may be its worktree."""

    home: Home
    workspace: str
    project: str
    session_id: str | None = None

    @property
    def has_files(self) -> bool:
        """Whether any path that could define something exists."""
        paths = (*self.user_hooks, self.user_plugins, *self.server_files, *self.project_hooks, self.project_plugins)
        return any(os.access(x, os.F_OK, follow_symlinks=False) for x in (*paths, *dict(self.hooks_above)))

    @property
    def user_hooks(self) -> list[str]:
        return users_hook_files(self.home)

    @property
    def user_plugins(self) -> str:
        return f"{self.home.config}/plugins"

    @property
    def project_servers(self) -> str:
        return f"{self.project}/.mcp.json"

    @property
    def server_files(self) -> list[str]:
        """Ours, then other agents'. In the home folder those are the user's own, which are imported instead."""
        is_home = self.project == real_user_home()
        names = () if is_home else (".cursor/mcp.json", ".vscode/mcp.json", ".codex/config.toml")
        above = (f"{folder}/.mcp.json" for folder in self.folders_above)
        return [self.project_servers, *(f"{self.project}/{name}" for name in names), *above]

    @property
    def folders_above(self) -> list[str]:
        """In the repository, the nearest first."""
        return from_repository_root(self.project)[-2::-1]

    def of_file(self, file: str) -> "Scope":
        """That of the folder above whose servers or hooks this file defines, and otherwise this one."""
        if (folder := dict(self.hooks_above).get(file, os.path.dirname(file))) not in self.folders_above:
            return self
        # A worktree has the same folders as its repository.
        depth, folders = self.folders_above.index(folder), from_repository_root(self.workspace)[-2::-1]
        return self._replace(workspace=folders[depth] if depth < len(folders) else folder, project=folder)

    @property
    def hooks_above(self) -> list[tuple[str, str]]:
        """Each file with its folder. Their commands are written for that folder, so they run there."""
        return [(f"{folder}/{name}", folder) for folder in self.folders_above for name in _HOOK_FILES]

    @property
    def project_hooks(self) -> list[str]:
        return [f"{self.project}/{name}" for name in _HOOK_FILES]

    @property
    def project_plugins(self) -> str:
        return f"{self.project}/.yuuki/plugins"


def scope_of(home: Home, workspace: str, project: str = "", session_id: str | None = None) -> Scope:
    is_apart = project and project != workspace and os.path.isdir(project)
    return Scope(home, workspace, project, session_id) if is_apart else Scope(home, workspace, workspace)
