"""Runs the hooks that apply to an occasion, in order, and makes one ruling of their answers."""

from collections.abc import Sequence

from anyio import to_thread
from msgspec.structs import replace

from yuuki_runtime.extensions.definitions import GUARDS, Hook, scope_at
from yuuki_runtime.extensions.hooks import dialect
from yuuki_runtime.extensions.hooks.answers import Answer, answer_of
from yuuki_runtime.extensions.hooks.process import HookError, run_hook
from yuuki_runtime.extensions.source import Site
from yuuki_runtime.extensions.trust import guards
from yuuki_runtime.extensions.trust.survey import waiting_notice
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.hooks import Occasion, Ruling

_DID = {"ask": "asks", "block": "blocks", "halt": "ends the run"}
QUOTED_CHARACTERS = 2000


async def consult(hooks: Sequence[Hook], site: Site, occasion: Occasion) -> Ruling:
    ruling, ran = Ruling(), set()
    told = dialect.payload(occasion, site.session)
    for hook in hooks:
        same = hook.command, *(hook.args or ()), hook.plugin_root
        if same in ran or not dialect.applies(hook, occasion, told, site.own_names.get(occasion.tool or "")):
            continue
        if hook.out_of_order:
            _stand_in(ruling, hook, hook.out_of_order)
            continue
        # The model may have rewritten the script since the run began, and a hook runs outside the sandbox.
        if not await to_thread.run_sync(hook.still_trusted, abandon_on_cancel=True):
            site.report(waiting_notice([f"the {hook.event} hook in {hook.file}"], scope_at(site)))
            # Otherwise editing a guard's script would be a way to switch it off.
            if hook.event in GUARDS:
                _stand_in(ruling, hook, guards.changed(scope_at(site)))
            continue
        ran.add(same)
        who = codec.well_formed(f"The {hook.event} hook `{hook.command[:100]}` in {hook.file}")
        try:
            answer = answer_of(hook.event, await run_hook(hook, codec.encode_line(told), site))
        except HookError as error:
            ruling.notes.append(f"{who} {error}")
            if hook.event in GUARDS:
                return replace(ruling, decision="block", reason=ruling.notes[-1])
            continue
        _add(ruling, answer, who)
        # One objection settles a guard. Other hooks have work of their own to do, such as formatting.
        if ruling.decision == "halt" or (ruling.decision == "block" and hook.event in GUARDS):
            break
        if answer.updated_input:
            occasion = replace(occasion, input=dialect.our_input(occasion, answer.updated_input))
            ruling.input, told = occasion.input, dialect.payload(occasion, site.session)
            ruling.notes.append(f"{who} changed the call to: {codec.encode(ruling.input).decode()[:QUOTED_CHARACTERS]}")
    return ruling


def _stand_in(ruling: Ruling, guard: Hook, why: str) -> None:
    """A person can judge a call in the guard's place. A prompt has no approval."""
    answer = Answer("ask" if guard.event == "PreToolUse" else "block", codec.well_formed(why))
    _add(ruling, answer, codec.well_formed(f"The guard in {guard.file}"))


def _add(ruling: Ruling, answer: Answer, who: str) -> None:
    if answer.message:
        ruling.notes.append(f"{who} says: {answer.message}")
    if answer.context:
        ruling.context.append(answer.context)
    if answer.decision != "pass":
        reason = answer.reason or "It gave no reason."
        ruling.notes.append(f"{who} {_DID[answer.decision]}: {reason}")
        earlier = [ruling.reason] if ruling.decision == answer.decision else []
        ruling.decision, ruling.reason = answer.decision, "\n".join(dict.fromkeys([*earlier, reason]))
