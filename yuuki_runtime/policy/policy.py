"""The verdict on one need. The strictest finding wins: deny, then ask, then allow."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING

from yuuki_runtime.config.files import UnusableError
from yuuki_runtime.config.settings import RulePatterns, Rules
from yuuki_runtime.language import N_
from yuuki_runtime.policy.agent_limits import refusal
from yuuki_runtime.policy.concerns import ALLOW, Concern, PathChecks, asked_by, changes_rules, denied_by, verdict_on
from yuuki_runtime.policy.rules import PathPattern, Rule, RuleSet, site_pattern
from yuuki_runtime.policy.sites import connection_concerns
from yuuki_runtime.protocol.commands import AgentLimits
from yuuki_runtime.protocol.needs import (
    CallHost,
    CallOut,
    FetchUrl,
    LeavePlanMode,
    Need,
    ReadPath,
    RunCommand,
    Verdict,
    WritePath,
)
from yuuki_runtime.protocol.records import Grant, Mode
from yuuki_runtime.system.places import IGNORE_FILES, Places, is_ignore_file, within

if TYPE_CHECKING:
    from yuuki_runtime.policy.ignore_files import IgnoreFile

_IN_PLAN = N_("In plan mode each call of such a tool asks. In ask mode, a `tool` rule allows it.")


@dataclass(frozen=True)
class Policy:
    mode: Mode
    places: Places
    rules: Rules
    may_leave_plan: bool
    # From Claude Code's settings. As there, these ask in every mode.
    imported_ask: Sequence[Rule] = ()
    imported_deny: Sequence[Rule] = ()
    # What the sandbox can write besides the roots.
    writable: Sequence[str] = ()
    # The paths that the session's own calls created, each with a time before that.
    made: Mapping[str, float] = field(default_factory=dict)
    # The setting `undo.max_bytes`.
    undo_bytes: float = math.inf
    ignores: "Sequence[IgnoreFile]" = ()
    agent: AgentLimits | None = None

    def may_read(self, path: str, granted: Need) -> bool:
        """For a file met during a call. Leave to read a folder covers what is in it, but for what is protected."""
        if path.startswith(self.places.database) or self._deny.for_path("read", path) or self._ignoring(path):
            return False
        if granted == ReadPath(path):
            return True
        covered = isinstance(granted, ReadPath) and within(path, granted.path)
        # A rule that asked about the folder has had its answer.
        if (rule := self._ask.for_path("read", path)) and not (covered and rule == _rule_about(granted, self._ask)):
            return False
        if self.mode == "full":
            return True
        return not self._files.secret("read", path) and (covered or not self._files.beyond("read", path))

    def asks_to_read(self, path: str) -> bool:
        """Whether a rule says to ask first."""
        return bool(self._ask.for_path("read", path))

    def unreadable(self) -> list[PathPattern]:
        """What rules forbid reading, at least unasked."""
        return [*self._deny.paths["read"], *self._ask.paths["read"]]

    def judge(self, tool: str, need: Need, *, sandbox: bool = False, grants: Sequence[Grant] = ()) -> Verdict:
        """`sandbox` says whether the machine has one."""
        # Typing into a job runs commands, so the rules for `shell` hold too, and only they can allow it.
        own, tool = tool, "shell" if isinstance(need, RunCommand) and need.typed_into else tool
        if rule := self._deny.for_tool(own) or self._deny.for_tool(tool) or _rule_about(need, self._deny):
            return denied_by(rule)
        if isinstance(need, ReadPath | WritePath) and (rule := self._ignoring(need.path)):
            return denied_by(rule)
        if self.agent and (refused := refusal(self.agent, tool, need, self.places)):
            return refused
        if isinstance(need, LeavePlanMode):
            return self._leaving_plan()
        if isinstance(need, ReadPath | WritePath) and need.path.startswith(self.places.database):
            return Verdict("deny", N_("It is Yuuki's own store, which is in use."))
        lifts_ignores = need.path if isinstance(need, WritePath) and is_ignore_file(need.path) else None
        if not lifts_ignores and self.is_unrestricted(need):
            return ALLOW
        if isinstance(need, FetchUrl) and need.via and self.mode == "plan":
            return Verdict("deny", N_("Commands have no network in plan mode."))
        if isinstance(need, WritePath) and self.mode == "plan":
            return Verdict("deny", N_("Nothing may be changed in plan mode."))
        files = self._files_with(grants) if grants else self._files
        asked = self._ask.for_tool(own) or self._ask.for_tool(tool) or _rule_about(need, self._ask)
        tool_allowed = bool(files.allowed.for_tool(tool))
        if isinstance(need, RunCommand):
            from yuuki_runtime.policy.commands import CommandCase

            case = CommandCase(
                need,
                self.mode,
                sandbox,
                files,
                self._ask,
                self._deny,
                tool,
                tool_allowed,
                asked,
                self.writable,
                self.made,
                self.undo_bytes,
            )
            return case.verdict()
        concerns = [asked_by(asked) if asked else None]
        if isinstance(need, WritePath) and (file := lifts_ignores or self.places.rules_at(need.path)):
            concerns.append(changes_rules(file))
        if self.mode == "full":
            return verdict_on([concern for concern in concerns if concern])
        concerns += self._concerns(need, files, tool_allowed)
        if isinstance(need, CallHost) and (need.only_reads or self.mode != "plan"):
            # The host carries the call out itself, so it needs no leave unless it wants a person's.
            if need.asks and not tool_allowed:
                concerns.append(
                    Concern(
                        N_("It calls {tool}, a tool of {source}.").format(tool=tool, source=need.source), "tool", tool
                    )
                )
        elif isinstance(need, CallOut) and (self.mode == "plan" or not tool_allowed):
            # A grant for the tool was given with changes in mind, so in plan mode each call asks.
            reason = N_("It calls {tool}, a tool of {source}.").format(
                source=need.source, tool=need.own_name[:300] or tool
            )
            concerns.append(Concern(reason, remedy=_IN_PLAN) if self.mode == "plan" else Concern(reason, "tool", tool))
        return verdict_on([concern for concern in concerns if concern])

    def is_unrestricted(self, need: Need) -> bool:
        """In `full` mode a command is not even read, unless a rule may be about it or about a file that it changes."""
        if self.mode != "full" or self.places.rule_files or self.imported_ask:
            return False
        return not isinstance(need, RunCommand) or not (
            self._deny.concerns_commands or any(name in need.command for name in IGNORE_FILES)
        )

    def _concerns(self, need: Need, files: PathChecks, tool_allowed: bool) -> list[Concern | None]:
        match need:
            case ReadPath(path):
                return [files.secret("read", path) or (None if tool_allowed else files.beyond("read", path))]
            case WritePath(path):
                usual = files.beyond("write", path) or (
                    files.change(path, by_file_tool=True) if self.mode == "ask" else None
                )
                protected = [files.secret("write", path), files.code_later(path)]
                return protected if tool_allowed or any(protected) else [usual]
            case FetchUrl() if need.via:
                return [*connection_concerns(need, files.allowed, self._ask, self._deny)]
            case FetchUrl() if not files.allowed.for_site(need) and (need.private or not tool_allowed):
                reason = (
                    N_("It fetches from {site}, on this machine or its network.")
                    if need.private
                    else N_("It fetches from {site}.")
                )
                return [Concern(reason.format(site=need.site), "fetch", site_pattern(need))]
        return []

    def _ignoring(self, path: str) -> Rule | None:
        files = (*self.ignores, *self._inner_ignores(os.path.dirname(path)))
        return next(filter(None, (file.rule_for(path) for file in files)), None)

    @cached_property
    def _inner_ignores(self) -> "Callable[[str], Sequence[IgnoreFile]]":
        """Those in a folder below the workspace, or on the way to it. They are looked for only where a call goes."""
        workspace = self.places.workspace

        @cache
        def reaching(folder: str) -> "Sequence[IgnoreFile]":
            if folder == workspace or not within(folder, workspace):
                return ()
            found = [*reaching(os.path.dirname(folder))]
            for file in filter(os.path.isfile, (f"{folder}/{name}" for name in IGNORE_FILES)):
                from yuuki_runtime.policy.ignore_files import read_ignore_file

                with suppress(UnusableError):
                    found.append(read_ignore_file(file, (folder,)))
            return found

        return reaching

    def _leaving_plan(self) -> Verdict:
        if self.mode != "plan":
            return Verdict("deny", "The session is not in plan mode. Just go on.")
        if not self.may_leave_plan:
            return Verdict("deny", "The project's settings allow only plan mode. Give the plan as your answer.")
        return Verdict("ask", N_("It leaves plan mode to carry out this plan."), 'mode = "ask"', sensitive=True)

    def _files_with(self, grants: Sequence[Grant]) -> PathChecks:
        return PathChecks(self.places, RuleSet(self.rules.allow, self.places, restricts=False, grants=grants))

    @cached_property
    def _files(self) -> PathChecks:
        return self._files_with(())

    @cached_property
    def _ask(self) -> RuleSet:
        own = RulePatterns() if self.mode == "full" else self.rules.ask
        return RuleSet(own, self.places, restricts=True, imported=self.imported_ask)

    @cached_property
    def _deny(self) -> RuleSet:
        return RuleSet(self.rules.deny, self.places, restricts=True, imported=self.imported_deny)


def _rule_about(need: Need, rules: RuleSet) -> Rule | None:
    if isinstance(need, ReadPath | WritePath):
        return rules.for_path("read" if isinstance(need, ReadPath) else "write", need.path)
    # Only for rules that restrict: two servers' own names can be alike.
    if isinstance(need, CallOut):
        return rules.for_tool(need.own_name)
    return rules.for_site(need) if isinstance(need, FetchUrl) else None
