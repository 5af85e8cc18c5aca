"""Yuuki through each of its transports. The daemon is already running when a host starts, as it is in use."""

import json
import subprocess
import sys
import time
from pathlib import Path

from tests.benchmarks.peers.adapters import AcpPeer
from tests.benchmarks.peers.yuuki import Default, Yuuki
from tests.support import http_bridge
from tests.support.transports import token_for

SETTLE_SECONDS = 0.6


class Stdio(Yuuki):
    title = "`serve`"


class Connect(Yuuki):
    title = "`connect`"
    daemon_flags: tuple[str, ...] = ()

    def daemon(self, *args: str) -> dict:
        return json.loads(subprocess.check_output([*self.command(), "daemon", *args, "--json"], env=self.env))

    def through(self) -> list[str]:
        return [*self.command(), "connect"]

    def prepare(self, argv: list[str]) -> list[str]:
        self._daemon_pid = self.daemon("start", *self.daemon_flags)["pid"]
        argv = self.through()
        time.sleep(SETTLE_SECONDS)
        return argv

    def start(self, resume: str | None = None) -> None:
        super().start(resume)
        self.pid = self._daemon_pid


class Http(Connect):
    title = "HTTP"
    daemon_flags = ("--http", "0")

    def through(self) -> list[str]:
        return [sys.executable, "-P", str(Path(http_bridge.__file__)), *token_for(self.daemon("pair", "--admin"))]


class Acp(AcpPeer, Default):
    def prepare(self, argv: list[str]) -> list[str]:
        return [*self.command(), "acp"]


class DefaultConnect(Connect, Default):
    pass


class DefaultHttp(Http, Default):
    pass


TRANSPORTS = {"serve": Default, "connect": DefaultConnect, "http": DefaultHttp, "acp": Acp}
