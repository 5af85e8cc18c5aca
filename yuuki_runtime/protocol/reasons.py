"""The protocol's `reason` values and a diff's `note` in words."""

from msgspec.structs import replace

from yuuki_runtime.language import N_
from yuuki_runtime.protocol.records import NotUndone
from yuuki_runtime.protocol.results import FileDiff

_NOT_UNDONE = {
    "no_git": N_("no copy of this workspace was kept"),
    "no_snapshot": N_("nothing was saved for it"),
    "unknown": N_("its outcome is unknown"),
    "job": N_("it ran in the background"),
    "external": N_("Yuuki cannot see what this tool did"),
    "worktree": N_("a sub-agent's own worktree"),
    "outside": N_("it may also have changed something beyond the workspace"),
    "git": N_("what it staged or committed, and its changes to branches, stay in git"),
    "expired": N_("its saved copy was dropped to stay within undo.max_bytes"),
    "only_copy": N_("it may be the only copy of something that cannot be put back"),
    "database": N_("a database and its journal can only go back together"),
    "ignored": N_("git ignores it, so no copy was kept"),
    "secret": N_("secrets are never copied"),
    "secret_needed": N_("it held a secret that Yuuki no longer knows; supply that and rewind this run again"),
    "key_missing": N_(
        "it held a secret, and the key to its copy is missing; put `digest-keys` back in Yuuki's data folder and rewind"
        " this run again"
    ),
    "large": N_("it is too large to copy"),
    "unreadable": N_("it could not be read"),
    "failed": N_("it could not be put back; see yuuki.log"),
}
NO_DIFF = {
    "binary": N_("it is not text"),
    "encoding": N_("it is not UTF-8 text"),
    "large": N_("it is too large to compare"),
    "secret": N_("it is or holds a secret"),
    "redacted": N_("a secret in it is hidden"),
    "ignored": N_("git ignores it"),
    "expired": N_("its copies are no longer kept"),
    "unreadable": N_("it could not be read"),
    "unknown": N_("it changed after its command was killed"),
    "cut": N_("the diff is too long to show whole"),
}


def with_why(left: NotUndone) -> NotUndone:
    return replace(left, why=_NOT_UNDONE.get(left.reason, left.reason.replace("_", " ")))


def with_remark(file: FileDiff) -> FileDiff:
    if not file.note:
        return file
    text = N_("This is not the whole change: {why}.") if file.diff else N_("There is no diff: {why}.")
    return replace(file, remark=text.format(why=NO_DIFF[file.note]))
