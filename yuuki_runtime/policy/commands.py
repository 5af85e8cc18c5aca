"""The verdict on a command. Importing this loads the grammar."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from yuuki_runtime.config.settings import Mode
from yuuki_runtime.language import N_, edited
from yuuki_runtime.policy.concerns import (
    FULL_MODE,
    Concern,
    PathChecks,
    asked_by,
    brief,
    changes_rules,
    denied_by,
    verdict_on,
)
from yuuki_runtime.policy.covered import TOO_MANY, Hidden, covered_below, to_hide
from yuuki_runtime.policy.losses import losses
from yuuki_runtime.policy.openings import Openings
from yuuki_runtime.policy.repository import credential_for, printed_by, replaced_by, starts_inner_repository
from yuuki_runtime.policy.rules import Rule, RuleSet, command_pattern
from yuuki_runtime.policy.shell.effects import Effects, Step, Touch, effects_of
from yuuki_runtime.policy.shell.expansion import Unknown
from yuuki_runtime.policy.shell.programs import BUILD_TOOLS, FILE_PROGRAMS
from yuuki_runtime.policy.sites import HostsAskedFor
from yuuki_runtime.policy.wider import names_only_inside, offered_with, wide_pattern
from yuuki_runtime.protocol.needs import RunCommand, Verdict
from yuuki_runtime.sandbox.survey import UNSEARCHED
from yuuki_runtime.system.coverage import has_snapshots
from yuuki_runtime.system.places import GUARDED, is_ignore_file, within

_WRITES = ("redirected", "changed")
_LEAVES = N_("It asks to run outside the sandbox, with your rights and the network.")
_READ_ONLY = N_("Plan mode runs only commands that are provably read-only, and {why}.")
_NAMES_ONLY = ("listed", "inspected")
# How debuggers and database clients are told to run a command.
_SHELL_ESCAPE = re.compile(r"(?m)^ *(?:\\?!|\.?(?:shell|system) )")
# Git is asked about each, which takes time.
MAX_GIT_CALLS = 16


@dataclass(frozen=True)
class CommandCase:
    need: RunCommand
    mode: Mode
    sandbox: bool
    files: PathChecks
    ask: RuleSet
    deny: RuleSet
    # The tool that makes the call, and the rules about it.
    tool: str
    tool_allowed: bool
    tool_asked: Rule | None
    writable: Sequence[str]
    made: Mapping[str, float]
    undo_bytes: float

    def verdict(self) -> Verdict:
        effects = self._effects
        if rule := self._caught_by(self.deny, surely=True):
            return denied_by(rule)
        hosts = HostsAskedFor(self.need.hosts if self.mode != "full" else (), self.files.allowed, self.ask, self.deny)
        if refusal := hosts.refusal():
            return refusal
        if effects.cut_short and self.deny.concerns_commands:
            return Verdict(
                "deny", N_("It is too long or too deeply nested to check against the deny rules. Split it up.")
            )
        if self.mode == "full":
            return verdict_on(list(self._asked_by_rules()))
        unproven = effects.unproven
        if self.mode == "plan" and (unproven or self.need.unsandboxed):
            why = unproven or N_("none outside the sandbox")
            return Verdict("deny", brief(_READ_ONLY.format(why=why)))
        if self.mode == "plan" and self.need.write:
            return Verdict("deny", N_("Nothing may be changed in plan mode."))
        if self._sandboxed and (refusal := self._openings.refusal()):
            return refusal
        concerns = [concern for concern in (*self._protections(), *self._permissions()) if concern]
        # A command that only reads gets no network, and one outside the sandbox has it all.
        connects = self._sandboxed and bool(unproven)
        concerns += hosts.concerns() if connects else ()
        verdict = verdict_on(concerns)
        secrets = (
            touch.path for touch in self._touches if self._names_secret(touch) and not self._is_hidden(touch.path)
        )
        return replace(
            verdict,
            rule=self._short_of_full(verdict) if verdict.rule == FULL_MODE else verdict.rule,
            sandboxed=self._sandboxed,
            leaves_sandbox=self._leaves,
            read_only=not unproven,
            hosts=hosts.patterns() if connects else (),
            inert_git=self._inert_git,
            unlocks=tuple(dict.fromkeys(secrets)) if self._sandboxed else (),
            hides=self._hidden.mounts,
            opens=self._openings.granted if self._sandboxed else (),
            protects=self._openings.kept_read_only() if self._sandboxed else (),
        )

    @cached_property
    def _openings(self) -> Openings:
        return Openings(self.need, self._effects, self.files, self.ask, self.deny, self.writable)

    def _short_of_full(self, verdict: Verdict) -> str:
        """For a command that is too long for a rule of its own."""
        if verdict.sensitive or self._leaves:
            return FULL_MODE
        if self.mode == "ask" and self._sandboxed and has_snapshots(self.files.places):
            return 'mode = "auto"'
        return f'rules.allow.tool = ["{self.tool}"]'

    @cached_property
    def _hidden(self) -> Hidden:
        """What the sandbox will hide because a rule denies reading it."""
        if self.mode == "full" or not (self._sandboxed and self.deny.paths["read"]):
            return Hidden({})
        effects = self._effects
        programs = {_program(step) for step in effects.steps if step.unproven} - {"mkdir", "export", "tee"}
        builds = bool(programs) and programs <= BUILD_TOOLS and not effects.sweeps
        opened = (*self.writable, *(opening.path for opening in self._openings.granted if opening.use != "list"))
        return to_hide(self.deny.paths["read"], self.files.places, opened, builds=builds)

    def _is_hidden(self, path: str) -> bool:
        return any(within(path, hidden) for hidden in self._hidden.paths)

    @property
    def _leaves(self) -> bool:
        return self.sandbox and (self.need.unsandboxed or bool(self._half_possible))

    @property
    def _sandboxed(self) -> bool:
        return self.sandbox and not self._leaves

    @cached_property
    def _half_possible(self) -> str:
        """Why git would fail in the sandbox, or stop halfway and leave files and branches that disagree."""
        places = self.files.places
        for call in (
            list(self._effects.git_calls)[:MAX_GIT_CALLS] if self.mode != "plan" and not self.need.typed_into else ()
        ):
            if not any(within(os.path.normpath(call.folder), root) for root in places.roots):
                continue
            # No other program gets out along with git.
            only_git = all(step.argv[0] == "git" for step in self._effects.steps if step.unproven)
            if only_git and (need := credential_for(call, self.need.command)):
                return N_("This `git {name}` needs {need}, which it can use only outside the sandbox.").format(
                    name=call.name, need=need
                )
            if starts_inner_repository(call, places.roots):
                return N_(
                    "This `git {name}` makes the workspace a repository inside another, outside the sandbox."
                ).format(name=call.name)
            for path in replaced_by(call):
                mounted = os.path.lexists(path) and (places.is_secret(path) or {*path.split("/")[-2:]} & {*GUARDED})
                if mounted or self._is_reserved(path) or not any(within(path, root) for root in places.roots):
                    shown = path.removeprefix(f"{places.workspace}/")
                    return N_("This `git {name}` changes {shown}, which it can do only outside the sandbox.").format(
                        name=call.name, shown=shown
                    )
        return ""

    def _is_reserved(self, path: str) -> bool:
        """Whether the sandbox keeps a command from writing it, even if it is absent."""
        names = (*GUARDED, ".git/hooks", ".git/config")
        places = self.files.places
        reserved = (*places.linked_code, *(f"{root}/{name}" for root in places.roots for name in names))
        return path in places.rule_files or any(within(path, each) for each in reserved)

    @property
    def _contained(self) -> bool:
        """The sandbox takes the place of questions."""
        return self.mode == "auto" and self._sandboxed and has_snapshots(self.files.places)

    @cached_property
    def _effects(self) -> Effects:
        need = self.need
        if not need.typed_into:
            return effects_of(need.command, self.files.places, cwd=need.cwd)
        # Whatever reads it may hand it to a shell, so its words count against it and prove nothing for it.
        effects = effects_of(_SHELL_ESCAPE.sub("", need.command), self.files.places, cwd=need.cwd)
        effects.doubt = N_("it is typed into a running program, which may do anything with it")
        return effects

    @cached_property
    def _inert_git(self) -> bool:
        """The switches hold for the whole command, and a `git commit` or a build in it must keep its hooks."""
        return self._is_plain and any(step.git for step in self._effects.steps)

    @property
    def _is_plain(self) -> bool:
        """Whether its words tell all the files that it uses."""
        effects = self._effects
        return not effects.doubt and all(not step.unproven or step.argv[0] in FILE_PROGRAMS for step in effects.steps)

    @cached_property
    def _printed(self) -> list[str] | None:
        """The files whose content git could print, or None if that is not known."""
        # The git tool leaves protected files out of a diff by itself.
        printings = self._effects.printings if self.tool != "git" else {}
        if len(printings) > MAX_GIT_CALLS:
            return None
        # In the sandbox these two take in no secret.
        harmless = ("add", "commit") if self._sandboxed else ()
        as_it_is = all(call.name in harmless for call in self._effects.git_calls)
        found = [printed_by(printing, as_it_is=as_it_is) for printing in printings]
        return None if None in found else [path for paths in found for path in paths or ()]

    @cached_property
    def _touches(self) -> list[Touch]:
        """With the protected files that git could print."""
        rule_sets = [rules for rules in (self.ask, self.deny) if rules.paths["read"]]
        protected = (
            path
            for path in dict.fromkeys(self._printed or ())
            if self.files.places.is_secret(path) or any(rules.for_path("read", path) for rules in rule_sets)
        )
        return [*self._effects.touches, *(Touch("read", path, path) for path in protected)]

    def _names_secret(self, touch: Touch) -> bool:
        return touch.use not in _NAMES_ONLY and any(map(self.files.places.is_secret, (touch.path, touch.spelled)))

    def _caught_by(self, rules: RuleSet, *, surely: bool = False) -> Rule | None:
        """With `surely`, a `read` rule counts only where the path is known to be read."""
        if rule := rules.for_command(self.need.command, self._effects.launched):
            return rule
        for use, *spellings in self._touches if rules.paths["read"] or rules.paths["write"] else ():
            kinds = {"listed": (), "redirected": ("write",), "changed": ("write", "read")}.get(use, ("read",))
            if surely and use != "read" and spellings[0] not in self._effects.opened:
                kinds = tuple(kind for kind in kinds if kind != "read")
            for rule in filter(None, (rules.for_path(kind, path) for kind in kinds for path in spellings)):
                return rule
        return None

    def _asked_by_rules(self) -> Iterator[Concern]:
        effects = self._effects
        rule = self.tool_asked or self._caught_by(self.ask)
        # A file that cannot be read may hold a deny rule.
        if rule and (not self.need.typed or (rule.file and not rule.written)):
            yield asked_by(rule)
        if effects.cut_short and self.ask.concerns_commands and not self.need.typed:
            yield Concern(N_("It is too long or too deeply nested to check against the ask rules."), sensitive=True)
        yield from self._possible_reads()
        yield from (
            changes_rules(path)
            for use, path, _ in effects.touches
            if use in _WRITES and is_ignore_file(path) and not self.need.typed and not self._is_watched(path)
        )
        # The sandbox keeps these files read-only.
        for use, path, _ in effects.touches if not self._sandboxed else ():
            if use in (*_WRITES, "named") and (file := self.files.places.rules_at(path)):
                yield changes_rules(file)

    def _is_watched(self, path: str) -> bool:
        """Whether the sandbox sets a change to this ignore file aside, so that the user is asked with its diff."""
        below = (path[len(root) :] for root in self.files.places.roots if within(path, root))
        return self._sandboxed and any(UNSEARCHED.isdisjoint(x.split("/")) for x in below)

    def _possible_reads(self) -> Iterator[Concern]:
        """Where it may come by what a `read` rule covers, and the sandbox does not hide that."""
        places = self.files.places
        for use, path, spelled in self._effects.touches if self.deny.paths["read"] else ():
            rule = use == "named" and (self.deny.for_path("read", path) or self.deny.for_path("read", spelled))
            if rule and not self._is_hidden(path):
                reason = N_("It names {path}, which the rule {rule} forbids reading.").format(
                    path=path.removeprefix(f"{places.workspace}/"), rule=rule.named
                )
                yield Concern(
                    reason,
                    sensitive=True,
                    remedy=N_("Take the rule {rule} out, or answer at a terminal.").format(rule=rule.named),
                )
        if not (self._hidden.complete or self._is_plain or self.need.typed):
            remedy = N_("Have the rule name whole folders that git does not track, or answer at a terminal.")
            yield Concern(TOO_MANY, sensitive=True, remedy=remedy)
        for rules in (rules for rules in (self.deny, self.ask) if rules.paths["read"]):
            for sweep in self._effects.sweeps:
                covered = covered_below(sweep.folder, rules.paths["read"], places)
                reached = next((x for x in covered.paths if not self._is_hidden(x) and sweep.reaches(x)), "")
                if reached or not covered.complete:
                    met = reached.removeprefix(f"{places.workspace}/") or N_("more files than can be checked")
                    reason = N_(
                        "It could read {met}, against a `read` rule. search_text leaves such files out."
                    ).format(met=met)
                    remedy = N_("Have it use search_text or a narrower folder, or answer at a terminal.")
                    yield Concern(reason, sensitive=True, remedy=remedy)

    def _protections(self) -> Iterator[Concern | None]:
        """What asks even in the sandbox, and whatever rule allows the command itself."""
        yield from self._asked_by_rules()
        if self._sandboxed and not self.need.typed:
            exact = any(rule.allows_text(self.need.line) for rule in self.files.allowed.commands["command"])
            yield from self._openings.concerns(reads_allowed=self.tool_allowed or exact)
        if self._printed is None:
            yield Concern(N_("Git did not say which files it would print, and one may hold secrets."), sensitive=True)
        for use, path, spelled in self._touches:
            if use not in _NAMES_ONLY and not (use == "named" and self._is_hidden(path)):
                yield self.files.secret("write" if use in _WRITES else "read", path, spelled)
            if use in _WRITES and not (self._contained and self._is_reserved(path)):
                yield self.files.code_later(path)

    def _permissions(self) -> Iterator[Concern | None]:
        if (self.tool_allowed or self.need.typed) and not self._leaves:
            return
        if self._contained:
            writable = (*self.writable, *(each.path for each in self._openings.granted if each.use == "write"))
            yield from losses(
                self.need, self._effects, self.files, (*writable, *self.need.job_writes), self.made, self.undo_bytes
            )
            return
        kind = "unsandboxed" if self._leaves else "command"
        leaves = _LEAVES if self.need.unsandboxed or not self._leaves else self._half_possible
        rules, effects = self.files.allowed.commands[kind], self._effects
        if any(rule.allows_text(self.need.line) for rule in rules) and not self._only_paths_matter():
            return
        steps = [(step, why) for step in effects.steps if (why := self._objection(step))]
        if self._leaves:
            steps = [(step, "") for step, _ in steps or [(step, "") for step in effects.steps]]
        vague = [why for step, why in steps if any(isinstance(word, Unknown) for word in step.argv)]
        if effects.doubt or vague or (self._leaves and not steps):
            # Its words do not say what it does, so only its exact text can be allowed, and only by a rule.
            reason = leaves if self._leaves else _sentence(effects.doubt or vague[0])
            yield Concern(reason, kind, self.need.line.strip(), grantable=False)
            return
        # What starts the repository's helpers is asked about itself, so a git that only reads needs no word beside it.
        commits = any(step.argv[:2] in (("git", "add"), ("git", "commit")) for step, _ in steps) and not self._leaves
        may_widen = not self._leaves and names_only_inside(effects, self.files.places)
        for step, why in (each for each in steps if not (commits and each[0].git)):
            wide = wide_pattern(step, self.files.places) if may_widen else ""
            if not (wide in self.files.allowed.wide or any(rule.allows(step.argv) for rule in rules)):
                wider = offered_with(wide) if wide else ()
                yield Concern(_sentence(why) if why else leaves, kind, command_pattern(step.argv), wider=wider)
        for touch in effects.touches:
            if touch.use == "redirected":
                yield self.files.beyond("write", touch.path) or self.files.change(touch.path)
            elif touch.use != "named":
                yield self.files.beyond("write" if touch.use == "changed" else "read", touch.path)

    def _only_paths_matter(self) -> bool:
        """A rule for a command that needs none gives no leave for the paths that it reads."""
        effects = self._effects
        plain = not (effects.doubt or self._leaves or any(map(self._objection, effects.steps)))
        return plain and not any(touch.use == "redirected" for touch in effects.touches)

    def _objection(self, step: Step) -> str:
        if step.sweeps and not self._sandboxed:
            program = os.path.basename(step.argv[0])
            return N_("`{program}` reads whole folders, with any secrets in them; search_text leaves those out").format(
                program=program
            )
        if step.git and not self._inert_git:
            return N_("in this command, git can start programs that the repository's settings name")
        return step.unproven


def _program(step: Step) -> str:
    words = [os.path.basename(word) for word in step.argv if "=" not in word] or [""]
    return words[2] if words[0].startswith("python") and words[1:2] == ["-m"] and words[2:] else words[0]


def _sentence(clause: str) -> str:
    return N_("{clause}.").format(clause=edited(clause, lambda text: text[0].upper() + text[1:]))
