"""What each system's sandbox provides."""

import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.system.processes import Child

# These make a program load code, perhaps from the workspace.
_LOADS_CODE = re.compile(r"(LD_|DYLD_|PERL)\w*|GCONV_PATH|LOCPATH")


class Backend(Protocol):
    name: str
    # Whether it can show one file or folder in the place of another.
    mounts: bool

    async def isolated_network(self) -> list[int]:
        """Descriptors that keep a network alive which leads nowhere. The caller closes them."""

    def start(
        self, layout: Layout, argv: Sequence[str], env: Mapping[str, str], isolated: list[int] | None
    ) -> AbstractAsyncContextManager[Child]:
        """With `isolated` None, the command has the machine's network."""


def defer_loading(argv: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The same command, with such variables kept from the programs that run before the sandbox is closed."""
    deferred = [f"{name}={value}" for name, value in env.items() if _LOADS_CODE.fullmatch(name)]
    rest = {name: value for name, value in env.items() if not _LOADS_CODE.fullmatch(name)}
    return ["/usr/bin/env", *deferred, *argv] if deferred else list(argv), rest
