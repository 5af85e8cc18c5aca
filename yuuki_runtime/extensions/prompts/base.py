"""What a source offers for `/name`, and which of its prompts a text calls for."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from yuuki_runtime.extensions.source import Site, Source
from yuuki_runtime.protocol.conversation import UserTurn
from yuuki_runtime.tools.files.lookalikes import fold


class Prompt(NamedTuple):
    """`expand` takes what was typed after the name. A `YuukiError` from it fails the run."""

    name: str
    description: str
    expand: Callable[[str], Awaitable[UserTurn]]
    kind: str = "command"
    # Its file, or whoever else offers it.
    origin: str = ""
    argument_hint: str = ""
    # It is not listed, and `expand` says what is wrong with it.
    broken: bool = False


@runtime_checkable
class PromptSource(Protocol):
    """Any source may have this method. It is called for a text that starts with `/name`, and for a host's palette.

    For a palette there is no run, and perhaps no session: `site.session.id` is then empty.
    """

    async def prompts(self, site: Site) -> Sequence[Prompt]: ...


async def all_prompts(sources: Iterable[Source], site: Site) -> dict[str, Prompt]:
    """Of two with one name, the first counts."""
    found: dict[str, Prompt] = {}
    for source in sources:
        if isinstance(source, PromptSource):
            for prompt in await source.prompts(site):
                found.setdefault(prompt.name, prompt)
    return found


async def expansion(text: str, sources: Iterable[Source], site: Site) -> UserTurn | None:
    """None for a text that names no prompt, such as one that starts with a path."""
    if not (typed := re.fullmatch(r"(?s)/([^\s/]+)(\s.*)?", text)):
        return None
    name, prompts = typed[1], await all_prompts(sources, site)
    meant = [prompts[name]] if name in prompts else _like(name, prompts.values())
    return await meant[0].expand((typed[2] or "").strip()) if len(meant) == 1 else None


def _like(typed: str, prompts: Iterable[Prompt]) -> list[Prompt]:
    """A file's name may differ from what a keyboard gives in its case, or in how its accents are composed."""
    wanted, named = fold(typed).casefold(), [(fold(prompt.name).casefold(), prompt) for prompt in prompts]
    same = [prompt for name, prompt in named if name == wanted]
    return same or [prompt for name, prompt in named if name.endswith(f":{wanted}")]
