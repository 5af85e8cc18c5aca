"""How many tokens a request will take. Reported figures count as they are; only what came after them is estimated."""

import re
from collections.abc import Sequence
from itertools import takewhile

from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.conversation import AssistantTurn, Call, Turn
from yuuki_runtime.providers.model import Request

IMAGE_TOKENS = 1500
TURN_TOKENS = 8


def text_tokens(text: str) -> int:
    """On the high side: three ASCII characters to a token, and one token for any other character."""
    plain = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    return plain // 3 + len(text) - plain


def fewest_tokens(text: str) -> int:
    """On the low side: half the usual estimate, with indentation and ruled lines as one character."""
    return text_tokens(re.sub(r"([\W_])\1+", r"\1", text)) // 2


def turn_tokens(turn: Turn) -> int:
    if isinstance(turn, AssistantTurn):
        return TURN_TOKENS + sum(text_tokens(b.arguments if isinstance(b, Call) else b.text) for b in turn.blocks)
    return TURN_TOKENS + text_tokens(turn.text) + IMAGE_TOKENS * len(turn.images)


def turns_tokens(turns: Sequence[Turn]) -> int:
    return sum(map(turn_tokens, turns))


def request_tokens(request: Request, reported: AssistantTurn | None) -> int:
    """`reported` is one of the request's turns, whose count covers it and all before it."""
    if reported:
        later = takewhile(lambda turn: turn is not reported, reversed(request.turns))
        return reported.tokens + turns_tokens(list(later))
    return text_tokens(request.system + codec.encode(request.tools).decode()) + turns_tokens(request.turns)
