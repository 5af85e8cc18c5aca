"""The codes that a device trades for its token. They live in memory and expire without a timer."""

import secrets
import time
from typing import NamedTuple

from yuuki_runtime.engine.daemon import Surroundings
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.transports.http.limits import CODE_SECONDS, WAITING_CODES, WRONG_CODES

# Crockford's base 32: what looks like 0 or 1 is read as that.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_AS_MEANT = str.maketrans("OIL", "011", "- ")
_GROUP = 5


class Invitation(NamedTuple):
    code: str
    admin: bool
    name: str | None
    expires: float
    inherited: Surroundings | None


class Pairing:
    def __init__(self) -> None:
        self._waiting: list[Invitation] = []
        self._wrong = 0

    def invite(self, admin: bool, name: str | None, inherited: Surroundings | None) -> Invitation:
        code = "-".join("".join(secrets.choice(_ALPHABET) for _ in range(_GROUP)) for _ in range(2))
        # The wall clock, since a monotonic one stands still while a laptop sleeps.
        invitation = Invitation(code, admin, name, time.time() + CODE_SECONDS, inherited)
        self._waiting = [*self._waiting, invitation][-WAITING_CODES:]
        self._wrong = 0
        return invitation

    def redeem(self, code: str) -> Invitation:
        """Wrong codes are counted whoever sends them, since addresses are cheap and a proxy hides them."""
        if self._wrong >= WRONG_CODES:
            raise YuukiError("too_many", "Too many wrong codes were tried. Run `yuuki daemon pair` for a new one.")
        for invitation in self._waiting:
            if secrets.compare_digest(_plain(invitation.code), _plain(code)) and time.time() < invitation.expires:
                self._waiting.remove(invitation)
                return invitation
        self._wrong += 1
        if self._wrong >= WRONG_CODES:
            self.withdraw_all()
        raise YuukiError("bad_code", "The code is wrong, used or expired. `yuuki daemon pair` shows a new one.")

    def withdraw_all(self) -> None:
        self._waiting.clear()


def _plain(code: str) -> bytes:
    return code.strip().upper().translate(_AS_MEANT).encode()
