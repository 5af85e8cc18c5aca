"""What the fuzzers share. They are seeded and quick; `YUUKI_FUZZ=50` makes them 50 times longer, with fresh seeds."""

import json
import os

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

SCALE = int(os.environ.get("YUUKI_FUZZ", "0"))

ODD_TEXTS = [
    "",
    " ",
    "\0",
    "a\0b",
    "\ud800",
    "\u2028\x85",
    "你好",
    "\x1b[2J",
    '"*(',
    "%_\\",
    "-",
    "a/b",
    "x" * 300,
    "9" * 30,
]
ODD_NUMBERS = [0, 1, -1, 2**31, 2**53, 2**63, -(2**63) - 1, 2**64, 10**400, 0.5, 1e308, 5e-324]
# Around the depths at which the protocol, and then Python, gives up.
_DEPTHS = [63, 70, 300, 600, 900, 960, 980, 5000]
_SYNTAX = [
    b"\n",
    b"\r",
    b"\n\n",
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b",",
    b":",
    b"\xff",
    b"\0",
    b"\xef\xbb\xbf",
    b"\\ud800",
]


def fuzz(rounds):
    """Calls a test with a `random`, whose seed Hypothesis chooses and reports."""
    options = settings(
        max_examples=rounds * (SCALE or 1),
        derandomize=not SCALE,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: options(given(random=st.randoms(use_true_random=True))(test))


def odd_value(random):
    nested = f"<nested {random.choice(_DEPTHS)}>"
    value = random.choice(random.choice([ODD_TEXTS, ODD_NUMBERS, [None, True, False, [], {}, nested, {"a": nested}]]))
    return random.choice([value, value, value, value, [value], {random.choice(ODD_TEXTS): value}])


def dumps(document):
    """Deep nesting is spliced in as text, since `json` could not write it."""
    text = json.dumps(document)
    for depth in _DEPTHS if "<nested" in text else ():
        text = text.replace(f'"<nested {depth}>"', "[" * depth + "]" * depth)
    return text.encode()


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def mutate_json(random, document):
    """A copy in which one value is odd, gone, or taken from elsewhere in it."""
    document = json.loads(json.dumps(document))
    if not (places := list(_places(document))):
        return odd_value(random)
    (parent, key), (other, other_key) = random.choice(places), random.choice(places)
    match random.randrange(6):
        case 0:
            del parent[key]
        case 1:
            parent[key] = json.loads(json.dumps(other[other_key]))
        case 2 if isinstance(parent[key], int):
            parent[key] = random.choice(ODD_NUMBERS)
        case _:
            parent[key] = odd_value(random)
    return document


def mutate_bytes(random, data, syntax=_SYNTAX):
    start = random.randint(0, len(data))
    end = start + random.choice([0, 0, 1, 1, 3, 20])
    middle = random.choice([b"", random.randbytes(1), data[start:end] * 2, *random.choices(syntax, k=3)])
    return data[:start] + middle + data[end:]


def chunks(random, data):
    cuts = sorted(random.randint(0, len(data)) for _ in range(random.randrange(6)))
    return [piece for start, end in zip([0, *cuts], [*cuts, None], strict=True) if (piece := data[start:end])]
