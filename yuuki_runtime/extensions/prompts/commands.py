"""Prompt files: `commands/review.md` is `/review`. Nothing in one is ever run."""

import os
from collections.abc import Callable, Sequence

from anyio import to_thread

from yuuki_runtime.config.reading import UnusableError
from yuuki_runtime.extensions.prompts.arguments import fill
from yuuki_runtime.extensions.prompts.base import Prompt
from yuuki_runtime.extensions.prompts.document import read_document
from yuuki_runtime.extensions.prompts.shelves import Shelf, broken, shelves_of
from yuuki_runtime.extensions.source import Offer, Site
from yuuki_runtime.protocol.conversation import UserTurn

DEPTH = 3
SUMMARY_CHARACTERS = 100


class CommandFiles:
    async def offer(self, site: Site) -> Offer:
        return Offer()

    async def prompts(self, site: Site) -> Sequence[Prompt]:
        problems: list[str] = []
        prompts = await to_thread.run_sync(_read_all, await shelves_of(site, "command"), problems.append)
        for problem in problems + [prompt.description for prompt in prompts if prompt.broken]:
            site.report(problem)
        return prompts

    async def aclose(self) -> None:
        pass


def _read_all(shelves: list[Shelf], report: Callable[[str], None]) -> list[Prompt]:
    found = ((shelf, path) for shelf in shelves for path in shelf.walk(DEPTH, report, lambda names: False))
    return [_command(shelf, path) for shelf, path in found if path.lower().endswith(".md")]


def _command(shelf: Shelf, path: str) -> Prompt:
    relative = path[len(shelf.folder) + 1 :] or os.path.basename(path)
    name = shelf.prefix + "-".join(relative[: -len(".md")].replace("/", ":").split())
    try:
        fields, body = read_document(shelf.resolve(path))
        if not body:
            raise UnusableError("has no text")
    except UnusableError as error:
        return broken("command", name, path, error)

    async def expand(arguments: str) -> UserTurn:
        return UserTurn(text=fill(shelf.placed(body), arguments))

    description = fields.get("description") or body.partition("\n")[0].strip("# ")[:SUMMARY_CHARACTERS]
    return Prompt(name, description, expand, "command", path, fields.get("argument-hint", ""))
