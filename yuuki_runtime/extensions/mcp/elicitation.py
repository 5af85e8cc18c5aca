"""A server's questions: the request that they belong to, and its form, put to a person one field at a time."""

import asyncio
import math
import re
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

import anyio
from jsonschema import Draft202012Validator
from mcp import MCPError, types
from mcp.shared.exceptions import UrlElicitationRequiredError

from yuuki_runtime.language import N_, current_language, joined, translated, using_language
from yuuki_runtime.protocol.wording import NO, YES, agrees, spellings_of
from yuuki_runtime.system.tasks import Tasks

ATTEMPTS = 3
MAX_FIELDS = 32
ACCEPT, DECLINE, SKIP, DONE = N_("Accept"), N_("Decline"), N_("Skip"), N_("Done")

Ask = Callable[[str, list[str]], Coroutine[Any, Any, str | None]]


class Caller:
    """One request under way: its timeout, and the person who can be asked about it."""

    def __init__(self, session_id: str, ask: Ask, seconds: float) -> None:
        self.session_id = session_id
        self.seconds = seconds
        self.scope = anyio.CancelScope()
        self.questions = Tasks()
        # A server is shared, so its own tasks speak the language of whoever started it.
        self.language = current_language()
        self._ask = ask

    def reset_timeout(self) -> None:
        """It measures the server's silence, so it stands still while a person thinks."""
        # A done callback runs outside any task, where anyio cannot tell the time.
        self.scope.deadline = math.inf if self.questions else asyncio.get_running_loop().time() + self.seconds

    async def ask(self, text: str, choices: list[str]) -> str | None:
        with using_language(self.language):
            question = self.questions.start(self._ask(text, choices))
        question.add_done_callback(lambda _: self.reset_timeout())
        self.reset_timeout()
        try:
            await asyncio.wait([question])
        finally:
            question.cancel()
        return None if question.cancelled() else question.result()

    def withdraw(self) -> None:
        """Nobody is left to hear the answers."""
        self.questions.cancel()


CURRENT: ContextVar[Caller | None] = ContextVar("caller", default=None)


class _Dismissed(Exception):
    pass


async def elicit(server: str, params: types.ElicitRequestParams, ask: Ask) -> types.ElicitResult:
    heading = N_("The MCP server {server!r} asks: {message}").format(server=server, message=params.message[:4000])
    if isinstance(params, types.ElicitRequestURLParams):
        text = N_("{heading}\nOpen this address if you trust it: {url}").format(heading=heading, url=params.url)
        return _verdict(await ask(text + _where_it_leads(params.url), [DONE, DECLINE]))
    fields, required = params.requested_schema.get("properties") or {}, params.requested_schema.get("required") or ()
    if len(fields) > MAX_FIELDS:
        return types.ElicitResult(action="cancel")
    wanted = N_("\nIt wants: {fields}.").format(fields=", ".join(fields)) if fields else ""
    if (verdict := _verdict(await ask(heading + wanted, [ACCEPT, DECLINE]))).action != "accept":
        return verdict
    try:
        answers = {name: await _field(server, name, field, name in required, ask) for name, field in fields.items()}
    except _Dismissed:
        return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="accept", content={name: x for name, x in answers.items() if x is not None})


async def visited(server: str, error: MCPError, caller: Caller) -> bool:
    """A 2025-11-25 server may refuse a request until a person has been to some addresses. Whether they have now."""
    try:
        wanted = UrlElicitationRequiredError.from_error(error.error).elicitations[:MAX_FIELDS]
    except ValueError:
        return False
    for params in wanted:
        if (await elicit(server, params, caller.ask)).action != "accept":
            return False
    return bool(wanted)


def _where_it_leads(url: str) -> str:
    """An address can be made to look like another site's."""
    try:
        # A browser reads a backslash as a slash.
        host = urlsplit(url.replace("\\", "/")).hostname
    except ValueError:
        host = None
    if not host:
        return N_("\nIt is not the address of a web site.")
    if host.isascii() and "xn--" not in host:
        return N_("\nIt leads to {host}.").format(host=host)
    return N_("\nIt leads to {host}, whose letters may imitate another name.").format(host=host)


def _verdict(answer: str | None) -> types.ElicitResult:
    if answer is None:
        return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="accept" if agrees(answer, ACCEPT, DONE) else "decline")


async def _field(server: str, name: str, field: dict[str, Any], required: bool, ask: Ask) -> Any:
    options, default = _options(field), field.get("default")
    passing = (
        [N_("Default ({default})").format(default=_shown(default, options))]
        if default is not None
        else []
        if required
        else [SKIP]
    )
    text = joined(
        " ",
        filter(
            None,
            [
                N_("For {server!r}, {title}:").format(server=server, title=field.get("title") or name),
                field.get("description"),
            ],
        ),
    )
    text += N_(" Separate several with commas.") if field.get("type") == "array" else ""
    complaint = ""
    for _ in range(ATTEMPTS):
        if (answer := await ask(complaint + text, [*passing, *options])) is None:
            break
        if passing and answer.strip() in ("", *spellings_of(*passing)):
            return default
        value = _value(answer, field, options)
        if (mistake := next(Draft202012Validator(_limits(field)).iter_errors(value), None)) is None:
            return value
        complaint = f"{mistake.message}. "
    raise _Dismissed


def _shown(value: Any, options: dict[str, Any]) -> str:
    """As a person would answer it."""
    if isinstance(value, list):
        return ", ".join(_shown(item, options) for item in value) or "none"
    return next((label for label, option in options.items() if option == value), str(value))


def _limits(field: dict[str, Any]) -> dict[str, Any]:
    """The validator would fetch a `$ref`, and a `pattern` can take for ever."""
    known = ("type", "enum", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")
    limits = {key: field[key] for key in known if key in field}
    if options := list(_options(field).values()):
        limits |= {"items": {"enum": options}} if field.get("type") == "array" else {"enum": options}
    return limits


def _options(field: dict[str, Any]) -> dict[str, Any]:
    if field.get("type") == "boolean":
        return {translated(YES): True, translated(NO): False}
    field = field.get("items", field)
    if titled := field.get("oneOf") or field.get("anyOf"):
        return {str(option.get("title") or option.get("const")): option.get("const") for option in titled}
    values = field.get("enum", ())
    return dict(zip(map(str, field.get("enumNames") or values), values, strict=False))


def _value(answer: str, field: dict[str, Any], options: dict[str, Any]) -> Any:
    chosen = {label.lower(): value for label, value in options.items()}
    if field.get("type") == "boolean":
        chosen |= {"yes": True, "no": False}
    if field.get("type") == "array":
        return [chosen.get(part.strip().lower(), part.strip()) for part in re.split("[,\uff0c]", answer)]
    if field.get("type") in ("integer", "number"):
        try:
            number = float(answer)
        except ValueError:
            return answer
        return int(number) if number.is_integer() else number if math.isfinite(number) else answer
    return options.get(answer, chosen.get(answer.strip().lower(), answer))
