"""A session's places and policy, from the user's settings, the project's and the host's options."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from yuuki_runtime.config.files import UnusableError
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.settings import Effective, Rules, Settings
from yuuki_runtime.engine.settings import resolve_workspace
from yuuki_runtime.extensions.other_agents import claude_settings_files, ignore_files, users_hook_files
from yuuki_runtime.language import N_
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SessionOptions, SessionRules
from yuuki_runtime.protocol.needs import ReadPath
from yuuki_runtime.protocol.records import Mode, Session, Worktree
from yuuki_runtime.sandbox.temp import temp_folder
from yuuki_runtime.store.store import ARTIFACTS_FOLDER, DATABASE_FILE
from yuuki_runtime.system.places import Places

if TYPE_CHECKING:
    from yuuki_runtime.policy.ignore_files import IgnoreFile
    from yuuki_runtime.policy.policy import Policy
    from yuuki_runtime.policy.rules import Rule


class ClaudeRules(NamedTuple):
    """What Claude Code's settings and other agents' ignore files forbid in a workspace, and what cannot be honoured."""

    deny: "Sequence[Rule]" = ()
    ask: "Sequence[Rule]" = ()
    problems: Sequence[str] = ()
    ignores: "Sequence[IgnoreFile]" = ()

    def guarded_in(self, places: Places) -> Places:
        files = {rule.file for rule in (*self.deny, *self.ask)}
        return replace(places, rule_files=tuple(sorted({*files, *map(os.path.realpath, files)}))) if files else places


def claude_rules(workspace: str, worktree: Worktree | None = None) -> ClaudeRules:
    found = ClaudeRules()
    for file, roots, folders in claude_settings_files(workspace, worktree):
        from yuuki_runtime.extensions.claude_rules import rules_in

        its = rules_in(file, roots, folders)
        found = ClaudeRules([*found.deny, *its.deny], [*found.ask, *its.ask], [*found.problems, *its.problems])
    for file, folders in ignore_files(workspace, worktree):
        from yuuki_runtime.policy.ignore_files import read_ignore_file

        try:
            # Whoever starts Yuuki in an ignored folder means it to work there.
            if not (ignore_file := read_ignore_file(file, folders)).rule_for(workspace):
                found = found._replace(ignores=[*found.ignores, ignore_file])
        except UnusableError as error:
            problem = N_("{path} is left out: it {error}.").format(path=file, error=error)
            found = found._replace(problems=[*found.problems, codec.well_formed(problem)])
    return found


def places_of(home: Home, workspace: str, session_id: str, options: SessionOptions, project: str = "") -> Places:
    return Places(
        workspace=workspace,
        user_home=os.path.realpath(os.path.expanduser("~")),
        extra_dirs=tuple(options.extra_dirs),
        own=home.folders,
        artifacts=f"{home.data}/{ARTIFACTS_FOLDER}/{session_id}",
        database=f"{home.data}/{DATABASE_FILE}",
        memory=_memory_files(home, project or workspace),
        linked_settings=tuple(filter(_link_target, [str(home.settings_file), *users_hook_files(home)])),
    )


def _link_target(path: str) -> str | None:
    # The folders further up are real already, so only a link needs the dearer look.
    return os.path.realpath(path) if os.path.islink(path) or os.path.islink(os.path.dirname(path)) else None


def _memory_files(home: Home, project: str) -> tuple[str, ...]:
    return tuple(_link_target(str(path)) or str(path) for path in home.memory_files(project).values())


def session_places(home: Home, session: Session, options: SessionOptions) -> Places:
    """All of a worktree is the session's. Above a subfolder it would otherwise be hidden, as part of Yuuki's data."""
    if session.worktree and session.worktree.path != session.workspace:
        options = msgspec.structs.replace(options, extra_dirs=[*options.extra_dirs, session.worktree.path])
    places = places_of(home, session.workspace, session.id, options, session.project)
    # Sub-agents and their parent hand each other files there.
    owner = session.parent_id if session.parent_id and session.parent_tool_id else session.id
    return replace(places, temp=temp_folder(str(home.data), owner))


def policy_of(
    effective: Effective, places: Places, mode: Mode, options: SessionOptions, imported: ClaudeRules
) -> "Policy":
    from yuuki_runtime.policy.policy import Policy

    rules = effective.settings.rules + msgspec.convert(options.rules, Rules, from_attributes=True)
    may_leave_plan = effective.loosest_mode != "plan"
    writable = [resolve_workspace(places.workspace, path) for path in effective.settings.sandbox.writable]
    return Policy(
        effective.mode(mode),
        places,
        rules,
        may_leave_plan,
        imported.ask,
        imported.deny,
        writable,
        undo_bytes=effective.settings.undo.max_bytes,
        ignores=imported.ignores,
        agent=options.agent,
    )


def has_rules(settings: Settings, options: SessionOptions, imported: ClaudeRules) -> bool:
    own = settings.rules != Rules() or options.rules != SessionRules()
    return own or any((imported.deny, imported.ask, imported.ignores))


def denied_paths(
    effective: Effective, places: Places, mode: Mode, options: SessionOptions, imported: ClaudeRules
) -> Callable[[str], bool]:
    """Whether a rule forbids reading a path, at least unasked. Only rules make it load the policy."""
    if not has_rules(effective.settings, options, imported):
        return lambda path: False
    policy = cache(partial(policy_of, effective, places, mode, options, imported))
    return lambda path: not policy().may_read(path, ReadPath(path)) or policy().asks_to_read(path)
