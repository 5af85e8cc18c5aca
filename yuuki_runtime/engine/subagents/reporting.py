"""Tells the parent's model how its sub-agents ended."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import anyio

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.engine.worktrees.git import GitError, git_in
from yuuki_runtime.engine.worktrees.release import has_changes
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.records import Message, Run, Worktree, decode_record
from yuuki_runtime.store import queries

# A cancel waits for this too.
LOOK_SECONDS = 3


class Ending(NamedTuple):
    title: str
    summary: str
    text: str = ""
    completed: bool = False


async def ending_of(journal: Journal, run: Run, worktree: Worktree | None) -> Ending:
    lines = await journal.store.database.run(queries.lines_from, journal.session_id, "message", run.pos)
    messages = (message for message in map(decode_record, reversed(lines)) if isinstance(message, Message))
    last = next((message for message in messages if message.role == "assistant" and not message.removed), None)
    text, completed = (last.text or last.refusal or "") if last else "", run.status == "completed"
    cause = run.error.message if run.error else run.reason
    facts = [f"{run.status} ({cause})." if cause else f"{run.status}."]
    if run.blocked:
        names = ", ".join(dict.fromkeys(call.name for call in run.blocked))
        facts.append(f"Calls of {names} were denied, since nobody could approve them.")
    if worktree:
        facts.append(await _work_in(worktree))
    if not completed:
        facts.append("What it had already done was not undone.")
        # Its markup would invite the parent's model to write the same.
        text = f"[Its last words, not a final answer]\n{text}" if text and run.reason != "no_answer" else ""
    return Ending(journal.session.title, " ".join(facts), text, completed)


async def _work_in(worktree: Worktree) -> str:
    branch, path = worktree.branch, worktree.path
    with anyio.move_on_after(LOOK_SECONDS), suppress(GitError, OSError, YuukiError):
        async with git_in(path) as git:
            commits = int(await git("rev-list", "--count", f"{worktree.base}..refs/heads/{branch}", "--"))
            strayed = await git(
                "rev-list", "--max-count=1", "HEAD", "--not", worktree.base, f"refs/heads/{branch}", "--"
            )
            changed = await has_changes(git, path)
        made = f"{commits} commit{'s' * (commits > 1)}, not merged" if commits else "no commits"
        elsewhere = f" Its worktree is at {strayed[:12]}, which is not on that branch." if strayed else ""
        left = "uncommitted changes" if changed else "no uncommitted changes"
        return f"Its branch {branch} has {made}.{elsewhere} It left {left} in {path}."
    return f"Its worktree {path}, on the branch {branch}, could not be checked for commits or changes."


def report(endings: Sequence[Ending]) -> str:
    """The summaries come first, where cutting a long output cannot lose one."""
    numbered = list(enumerate(endings, 1))
    summaries = "\n".join(f"{number}. {ending.title}: {ending.summary}" for number, ending in numbered)
    return "\n\n".join([summaries, *(f"--- From {number} ---\n{end.text}" for number, end in numbered if end.text)])
