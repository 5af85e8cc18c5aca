"""The connections that are not being served. When there are too many, one gives way to the newcomer."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from yuuki_runtime.transports.http.limits import WAITING_CONNECTIONS

if TYPE_CHECKING:
    from yuuki_runtime.transports.http.link import Link


class Lobby:
    def __init__(self, evict: "Callable[[Link], None]") -> None:
        self._evict = evict
        self._links: dict[Link, None] = {}

    def enter(self, link: "Link") -> None:
        self._links[link] = None
        if len(self._links) > WAITING_CONNECTIONS:
            # The oldest of the busiest address, so that a flood pushes out only its own.
            [(busiest, _)] = Counter(waiting.peer for waiting in self._links).most_common(1)
            oldest = next(waiting for waiting in self._links if waiting.peer == busiest)
            self.leave(oldest)
            self._evict(oldest)

    def leave(self, link: "Link") -> None:
        self._links.pop(link, None)
