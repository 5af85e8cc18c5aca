"""Under the daemon, `os.environ` is the environment of the host that a task works for.

Libraries read proxies and AWS credentials straight from it, so passing the variables around would not reach them.
"""

import os
from collections.abc import Callable, Iterator, MutableMapping
from contextvars import ContextVar

Variables = dict[str, str]

# For what is decided once for all hosts.
OWN = os.environ
# None stands for the process's own.
HOSTS: ContextVar[Variables | None] = ContextVar("environment", default=None)


class _OfTheTask(MutableMapping[str, str]):
    def __init__(self, own: MutableMapping[str, str]) -> None:
        self._own = own

    @property
    def _variables(self) -> MutableMapping[str, str]:
        return self._own if (variables := HOSTS.get()) is None else variables

    def __getitem__(self, name: str) -> str:
        return self._variables[name]

    def __setitem__(self, name: str, value: str) -> None:
        self._variables[name] = value

    def __delitem__(self, name: str) -> None:
        del self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def __or__(self, other: Variables) -> Variables:
        return self.copy() | other

    def copy(self) -> Variables:
        return dict(self._variables)


def follow_hosts() -> None:
    os.environ = _OfTheTask(os.environ)  # type: ignore[assignment]  # noqa: B003


def cache_key(matters: Callable[[str], object] = bool) -> frozenset[tuple[str, str]] | None:
    """For what is kept between runs, and was made from the variables whose names matter."""
    if (variables := HOSTS.get()) is None:
        return None
    return frozenset((name, value) for name, value in variables.items() if matters(name))
