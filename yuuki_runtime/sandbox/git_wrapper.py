"""Lets git change its safe settings in the sandbox, where the file that holds them is read-only.

A script called `git` comes first on the command's PATH. It runs a subcommand that may write settings against a private
copy, and hands the outcome to the runtime, which records what is safe. The script is only a convenience: nothing that
comes from it is trusted.
"""

import os
import re
import shutil
import stat
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
from anyio import to_thread

from yuuki_runtime.language import N_
from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.repositories import NO_UPSTREAMS_MARK, Repository, read_small, show_settings
from yuuki_runtime.sandbox.scratch import Scratch, remove_tree
from yuuki_runtime.system.background import in_background
from yuuki_runtime.system.git import ask_git
from yuuki_runtime.system.git_settings import NAMES_A_REMOTE, Settings, overwrite, with_safe_changes

MAX_CHANGED_VALUES = 200

_SCRIPT = r"""#!/bin/sh
git= rest=$PATH:
while [ -n "$rest" ] && [ -z "$git" ]; do
    folder=${rest%%:*} rest=${rest#*:}
    case $folder in */yuuki-git) continue ;; esac
    [ -f "$folder/git" ] && [ -x "$folder/git" ] && git=$folder/git
done
[ -n "$git" ] || { echo "git: command not found" >&2; exit 127; }
# A further wrapper would find this one again.
[ "${PATH%%:*}" != "${0%/*}" ] || PATH=${PATH#*:}

# The options before the subcommand, as references to the arguments.
options= name= count=0 skip=
for word; do
    case $skip$word in
        -C | -c | --git-dir | --work-tree | --namespace | --config-env) skip=- ;;
        -*) skip= ;;
        *) name=$word; break ;;
    esac
    count=$((count + 1)) options="$options \"\${$count}\""
done
ask() { eval "\"\$git\" $options $question" 2>/dev/null; }

explain() {
    case $name in
        push | fetch | pull | clone | ls-remote)
            question="ls-remote --get-url"; address=$(ask "$@")
            case "$name $address $*" in
                *ssh://* | *@*:*) need="the user's ssh keys" ;;
                *http://* | *https://*) need="the user's stored passwords" ;;
                *) return ;;
            esac ;;
        *)
            [ "$name" = tag ] && question="config --bool tag.gpgsign" || question="config --bool commit.gpgsign"
            case "$(ask "$@") $* " in
                true* | *" -S"* | *" --gpg-sign"* | *"tag -s "*) need="the user's signing key" ;;
                *) return ;;
            esac ;;
    esac
    echo "yuuki: The sandbox keeps git from $need. If that is why it failed, run this git $name as a command of its" \
        "own with unsandboxed=true." >&2
}

with_private_settings() {
    id=$YUUKI_GIT_REQUESTS/$$-$(od -An -N4 -tx4 /dev/urandom | tr -d ' \n')
    mkdir "$id" && ln -s "$common"/* "$id" && rm -f "$id/config" "$id/config.lock" "$id/HEAD" || return
    sed '/^@MARK@$/,$d' "$common/config" > "$id/config"
    cp "$id/config" "$id.old"
    # Git replaces HEAD without following a link.
    IFS= read -r head < "$common/HEAD"; printf '%s\n' "$head" > "$id/HEAD"
    [ -e "$id/packed-refs" ] || ln -s "$common/packed-refs" "$id"
    if [ "$name" != config ]; then
        question="rev-parse --path-format=absolute --git-path hooks"; hooks=$(ask "$@")
        for hook in "$hooks"/*; do
            case $hook in *.sample) continue ;; esac
            [ -x "$hook" ] && mkdir -p "$id.hooks" && ln -s "${0%/*}/.hook" "$id.hooks/${hook##*/}"
        done
    fi
    [ ! -d "$id.hooks" ] || set -- -c "core.hooksPath=$id.hooks" "$@"
    YUUKI_GIT_HOOKS=$hooks YUUKI_GIT_PARAMETERS=$GIT_CONFIG_PARAMETERS GIT_COMMON_DIR=$id "$git" "$@"; status=$?
    IFS= read -r moved < "$id/HEAD"
    [ "$moved" = "$head" ] || mv -f "$id/HEAD" "$common/HEAD" || status=1
    for made in "$id"/*; do
        [ -L "$made" ] || [ -e "$common/${made##*/}" ] || mv "$made" "$common"
    done
    if ! cmp -s "$id.old" "$id/config"; then
        "$git" config -z --list --file "$id.old" > "$id.before"
        "$git" config -z --list --file "$id/config" > "$id.after" && printf %s "$common" > "$id.repository" &&
            mkfifo "$id.answer" &&
            { echo "${id##*/}" > "$YUUKI_GIT_REQUESTS/queue"; read -r refusal <&9; } 9<> "$id.answer" ||
            refusal="Git's settings could not be recorded."
        [ -z "$refusal" ] || { printf 'yuuki: %s\n' "$refusal" >&2; status=1; }
    fi
    rm -rf "$id" "$id".*
    return $status
}

# Husky rewrites its files at each install, and crashes if they are read-only. It stops in peace if its first git
# command fails: `config` in version 9, a bare `rev-parse` before. HUSKY=0 would switch the hooks off as well.
skip_husky() {
    question="config core.hooksPath"; hooks=$(ask)
    [ "$hooks" = "${2:-$hooks}" ] && [ -f "$hooks/$1" ] && [ ! -w "$hooks/$1" ] || return
    echo "yuuki: Husky's hooks are installed and still run. The sandbox has it skip installing them again." >&2
    exit 1
}
case ${npm_config_user_agent:+$*}:$npm_lifecycle_script in
    *:*hooksPath*) ;;
    "config core.hooksPath "*/_:*) skip_husky h "$3" ;;
    rev-parse:*husky*) skip_husky _/husky.sh ;;
esac

refusal= sets= hooks=
case $name in
    config | remote | branch | switch | checkout | push) sets=1 ;;
    fetch | pull) case "$*" in *--set-upstream*) sets=1 ;; esac ;;
    init) case "$*" in init | "init -q" | "init --quiet") [ -f .git/HEAD ] && sets=1 ;; esac ;;
    commit | tag | merge | rebase | cherry-pick | revert | am | clone | ls-remote) ;;
    *) exec "$git" "$@" ;;
esac
question="rev-parse --path-format=absolute --git-common-dir"
if [ -n "$sets" ] && [ -p "$YUUKI_GIT_REQUESTS/queue" ] && common=$(ask "$@") && [ -f "$common/HEAD" ] &&
    [ ! -w "$common/config" ]; then
    with_private_settings "$@"
else
    "$git" "$@"
fi
status=$?
case $status$refusal:$name in
    128:commit | 128:tag | 128:merge | 128:rebase | 1:rebase | 128:cherry-pick | 128:revert | 128:am) explain "$@" ;;
    128:push | 128:fetch | 1:pull | 128:clone | 128:ls-remote) explain "$@" ;;
    *:init) [ $status = 0 ] || [ ! -d .git ] || [ -w .git ] ||
        echo "yuuki: To make a repository here, run git init as a command of its own, not in the background." >&2 ;;
esac
exit $status
""".replace("@MARK@", NO_UPSTREAMS_MARK)
# A hook must not inherit the private copy: it may run tests that make repositories of their own.
_HOOK = """#!/bin/sh
unset GIT_COMMON_DIR
GIT_CONFIG_PARAMETERS=$YUUKI_GIT_PARAMETERS exec "$YUUKI_GIT_HOOKS/${0##*/}" "$@"
"""


class GitWrapper:
    """One command's. It may change the settings of the `repositories`, which it can write."""

    def __init__(
        self, layout: Layout, scratch: Scratch, repositories: Sequence[Repository], announce: Callable[[str], object]
    ) -> None:
        self._layout, self._scratch = layout, scratch
        self._folders = {repository.common for repository in repositories}
        self._announce = announce
        self._requests = f"{scratch.path}/git-{os.urandom(4).hex()}"
        self.notes: list[str] = []

    @asynccontextmanager
    async def serve(self, env: Mapping[str, str], read_only: bool) -> AsyncIterator[dict[str, str]]:
        """Adds its folders to the layout, and yields the command's environment."""
        path = env.get("PATH", "")
        if read_only or os.pathsep in self._scratch.path or not shutil.which("git", path=path):
            yield dict(env)
            return
        programs = self._scratch.program("yuuki-git/git", _SCRIPT)
        self._scratch.program("yuuki-git/.hook", _HOOK)
        os.mkdir(self._requests, 0o700)
        os.mkfifo(f"{self._requests}/queue", 0o600)
        queue = os.open(f"{self._requests}/queue", os.O_RDWR | os.O_NONBLOCK)
        self._layout.rules |= {programs: "read", self._requests: "write"}
        try:
            async with in_background() as start:
                start(self._answer_all, queue)
                yield {**env, "PATH": f"{programs}{os.pathsep}{path}", "YUUKI_GIT_REQUESTS": self._requests}
        finally:
            os.close(queue)
            remove_tree(self._requests)

    async def _answer_all(self, queue: int) -> None:
        while True:
            await anyio.wait_readable(queue)
            with suppress(BlockingIOError):
                for name in re.findall(rb"(?m)^[\da-f-]{1,40}$", os.read(queue, 65536)):
                    for notice in await to_thread.run_sync(self._answer, f"{self._requests}/{name.decode()}"):
                        self._announce(notice)

    def _answer(self, request: str) -> list[str]:
        """Returns what the user has to be told."""
        folder, before, after = (read_small(f"{request}.{part}") for part in ("repository", "before", "after"))
        refusal, notices = "", list[str]()
        try:
            if before is None or after is None or (common := os.fsdecode(folder or b"")) not in self._folders:
                raise OSError("the sandbox keeps this repository read-only")
            old, new = _parse(os.fsdecode(before)), _parse(os.fsdecode(after))
            changes = {key: new.get(key, []) for key in old | new if old.get(key) != new.get(key)}
            refused, notices = self._record(common, changes)
            refusal = _refusal(refused)
        except OSError as error:
            refusal = f"Git's settings were not changed: {error.strerror or error}."
        self.notes += [refusal] if refusal else []
        with (
            suppress(OSError),
            open(os.open(f"{request}.answer", os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "wb") as to,
        ):
            if stat.S_ISFIFO(os.fstat(to.fileno()).st_mode):
                to.write(refusal.encode()[:4000] + b"\n")
        return notices

    def _record(self, common: str, changes: Settings) -> tuple[list[str], list[str]]:
        """Returns the refused keys, and notices."""
        if sum(len(values) or 1 for values in changes.values()) > MAX_CHANGED_VALUES:
            raise OSError(f"one git command may change {MAX_CHANGED_VALUES} values at most")
        path, draft = f"{common}/config", f"{self._requests}.draft"

        def config(*words: str) -> str:
            if (said := ask_git(self._scratch.path, "config", "--file", draft, *words)) is None:
                raise OSError("git could not write them")
            return said

        try:
            os.close(os.open(f"{path}.lock", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            raise OSError(f"{path}.lock exists, so another git may be writing them") from None
        try:
            if (content := read_small(path)) is None:
                raise OSError(f"{path} is not a plain file of at most 1 MiB")
            overwrite(draft, content)
            present = _parse(config("-z", "--list"))
            wanted, refused = with_safe_changes(present, changes)
            changed = [key for key in present | wanted if present.get(key) != wanted.get(key)]
            for key in changed:
                if key in present:
                    config("--unset-all", "--", key)
                for value in wanted.get(key, ()):
                    config("--add", "--", key, value)
            with open(draft, "rb") as file:
                overwrite(path, content := file.read())
            for masks in False, True:
                show_settings(self._layout, self._scratch, common, content, masks=masks)
        finally:
            for leftover in f"{path}.lock", draft:
                with suppress(OSError):
                    os.unlink(leftover)
        # The user's next push goes there, with their rights.
        moved = (key for key in changed if re.fullmatch(r"remote\.(pushdefault|.+\.(push)?url)", key))
        return refused, [
            N_("A command has set git's {key!r} to {value!r}.").format(key=key, value=" ".join(wanted.get(key, ())))
            for key in moved
        ]


def _refusal(keys: list[str]) -> str:
    """Why these were refused, and what works instead."""
    reasons: dict[str, list[str]] = {}
    for key in keys[:10]:
        if NAMES_A_REMOTE.fullmatch(key):
            reason = "there is no such remote. Make it with `git remote add`, and use its name"
        elif key == "core.hookspath":
            reason = "hooks also run outside the sandbox. To change them, run their installer with unsandboxed=true"
        else:
            reason = "the sandbox records only settings known to run no program. Others take unsandboxed=true"
        reasons.setdefault(reason, []).append(repr(key))
    return " ".join(f"Git's settings were not changed for {', '.join(names)}: {why}." for why, names in reasons.items())


def _parse(listing: str) -> Settings:
    """What `git config -z --list` prints."""
    settings: Settings = {}
    for key, has_value, value in (entry.partition("\n") for entry in listing.split("\0") if entry):
        settings.setdefault(key, []).append(value if has_value else "true")
    return settings
