"""What the skills, commands and agents' files that a session has used impose on it: deny rules and hooks.

That is stored with the session's options, so it also holds after a restart, in a retry and in sub-agents.
"""

from functools import partial
from typing import TYPE_CHECKING

from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.agent.journal import Journal
from yuuki_runtime.extensions.context import ExtensionContext
from yuuki_runtime.extensions.definitions import Definitions, Hook
from yuuki_runtime.protocol.commands import UsedFile
from yuuki_runtime.protocol.records import Run, locate
from yuuki_runtime.store import options

if TYPE_CHECKING:
    from yuuki_runtime.policy.rules import Rule


class UsedFiles:
    """Those of one run. It keeps no context, which refers to it: a cycle would keep a closed session in memory."""

    def __init__(self, context: ExtensionContext, journal: Journal, run: Run) -> None:
        self._journal = journal
        self._prompt = locate(run.retry_of or run.id)[1]
        self._definitions: dict[str, Definitions] = {}
        self.deny: tuple[Rule, ...] = ()
        is_subagent = bool(context.session.parent_tool_id)
        for file in context.options.used_files:
            if is_subagent or file.prompt == self._prompt:
                self._impose(context, file)
            elif file.keeps_hooks:
                self._impose(context, replace(file, disallowed=[]))

    async def use(self, context: ExtensionContext, file: UsedFile) -> None:
        self._impose(context, replace(file, prompt=self._prompt))
        self._journal.batch().add(options.set_used_files(self._journal.session_id, context.used_files.values()))
        for problem in (await self._read(context, file.path)).problems if file.has_hooks else ():
            context.report(problem)

    async def hooks(self, context: ExtensionContext) -> list[Hook]:
        """Also those of the skills that the model may yet load, which wait for that."""
        found: list[Hook] = []
        in_use = [path for path, file in context.used_files.items() if file.has_hooks]
        for path in dict.fromkeys([*in_use, *context.skills_with_hooks]):
            definitions, file = await self._read(context, path), context.used_files.get(path)
            for problem in definitions.problems if file else ():
                context.report(problem)
            for hook in definitions.hooks:
                event = "SubagentStop" if hook.event == "Stop" and file and file.is_agent else hook.event
                found.append(hook._replace(event=event, is_in_use=partial(context.used_files.__contains__, path)))
        return found

    def _impose(self, context: ExtensionContext, file: UsedFile) -> None:
        context.used_files[file.path] = file
        if file.disallowed:
            from yuuki_runtime.extensions.claude_rules import disallowed_rules

            imported = disallowed_rules(file.disallowed, file.path, context.session.workspace)
            added = [rule for rule in imported.deny if rule not in self.deny]
            self.deny += tuple(added)
            context.imported_deny = [*context.imported_deny, *added]
            for problem in imported.problems:
                context.report(problem)

    async def _read(self, context: ExtensionContext, path: str) -> Definitions:
        from yuuki_runtime.extensions.hooks.front_matter import hooks_of

        if path not in self._definitions:
            read = partial(hooks_of, path, context.scope, context.places, (await context.definitions()).plugins)
            self._definitions[path] = await to_thread.run_sync(read, abandon_on_cancel=True)
        return self._definitions[path]
