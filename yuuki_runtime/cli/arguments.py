"""Arguments whose values a shell completes."""

from argparse import Action
from collections.abc import Callable
from typing import Any, Literal

_COMPLETIONS = {"FILE": "file", "DIR": "directory"}


def add_path(add: Callable[..., Action], name: str, metavar: Literal["FILE", "DIR"], **options: Any) -> None:
    """`add` is the `add_argument` of a parser or a group."""
    # shtab reads this attribute. Its constants would make every command import it, so their names stand in.
    add(name, metavar=metavar, **options).complete = _COMPLETIONS[metavar]  # type: ignore[attr-defined]
