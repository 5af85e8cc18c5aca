"""`/name arguments`: the prompts that sources offer, and which one a text names."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from yuuki_runtime.extensions.builtin_commands import BUILT_IN, BuiltInCommand
from yuuki_runtime.extensions.context import ExtensionContext, Source
from yuuki_runtime.language import ENGLISH_NAMES, _, current_language
from yuuki_runtime.protocol.conversation import Expansion, UserTurn
from yuuki_runtime.tools.files.lookalikes import fold

# Not the shell's splitting, which would choke on "don't" and eat the backslashes of a pattern.
_WORD = r"""(?:"([^"]*)"|'([^']*)'|“([^”]*)”)(?!\S)|(\S+)"""


class SavedPrompt(NamedTuple):
    """`expand` takes what was typed after the name. A `YuukiError` from it fails the run."""

    name: str
    description: str
    expand: Callable[[str], Awaitable[UserTurn | Expansion]]
    kind: str = "command"
    # Its file, or whoever else offers it.
    origin: str = ""
    argument_hint: str = ""
    # It is not listed, and `expand` says what is wrong with it.
    broken: bool = False


@runtime_checkable
class PromptSource(Protocol):
    """Any source may have this method. It is called for a text that starts with `/name`, and for a host's palette.

    For a palette there is no run, and perhaps no session: `context.session.id` is then empty.
    """

    async def prompts(self, context: ExtensionContext) -> Sequence[SavedPrompt]: ...


async def all_prompts(sources: Iterable[Source], context: ExtensionContext) -> dict[str, SavedPrompt]:
    """Of two with one name, the first counts."""
    found: dict[str, SavedPrompt] = {}
    for source in sources:
        if isinstance(source, PromptSource):
            for prompt in await source.prompts(context):
                found.setdefault(prompt.name, prompt)
    # One of Yuuki's own gives way to whatever its name would otherwise call for.
    own = [name for name in BUILT_IN if name not in found and len(_like(name, found.values())) != 1]
    return found | {name: _built_in(name, BUILT_IN[name]) for name in own}


def _built_in(name: str, command: BuiltInCommand) -> SavedPrompt:
    async def expand(arguments: str) -> UserTurn:
        # These words are not the user's, so they give the model no hint of the language to answer in.
        hint = f"The user reads {ENGLISH_NAMES[current_language()]}. Answer in it, unless they use another language."
        return UserTurn(text=f"{command.text}\n\n{hint}" + (arguments and f"\n\nARGUMENTS: {arguments}"))

    return SavedPrompt(name, _(command.description), expand, "builtin", "Yuuki", _(command.argument_hint))


async def expansion(text: str, sources: Iterable[Source], context: ExtensionContext) -> Expansion | None:
    """None for a text that names no prompt, such as one that starts with a path."""
    if not (typed := re.fullmatch(r"(?s)/([^\s/]+)(\s.*)?", text)):
        return None
    if not (meant := called_for(typed[1], await all_prompts(sources, context))):
        return None
    made = await meant.expand((typed[2] or "").strip())
    return Expansion((made.text,), made.images) if isinstance(made, UserTurn) else made


def called_for(name: str, prompts: dict[str, SavedPrompt]) -> SavedPrompt | None:
    meant = [prompts[name]] if name in prompts else _like(name, prompts.values())
    return meant[0] if len(meant) == 1 else None


def _like(typed: str, prompts: Iterable[SavedPrompt]) -> list[SavedPrompt]:
    """A file's name may differ from what a keyboard gives in its case, or in how its accents are composed."""
    wanted, named = fold(typed).casefold(), [(fold(prompt.name).casefold(), prompt) for prompt in prompts]
    same = [prompt for name, prompt in named if name == wanted]
    return same or [prompt for name, prompt in named if name.endswith(f":{wanted}")]


def words_of(typed: str) -> list[str]:
    return ["".join(groups) for groups in re.findall(_WORD, typed)]
