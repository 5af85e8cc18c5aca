import json
import socket

import pytest

from tests.support import PATIENCE


@pytest.fixture
def transport():
    return "socket"


class Raw:
    """A host that opens the socket itself."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(path)
        self.socket.settimeout(PATIENCE)
        self._lines = self.socket.makefile("rb")

    def send(self, op, **fields):
        self.socket.sendall(json.dumps({"op": op, **fields}).encode() + b"\n")

    def __iter__(self):
        return map(json.loads, self._lines)

    def request(self, op, **fields):
        self.send(op, **fields)
        return next(line for line in self if line["type"] in ("reply", "error"))

    def close(self):
        self._lines.close()
        self.socket.close()


@pytest.fixture
def raw(daemon):
    path, opened = daemon("start")["socket"], []

    def open_socket():
        opened.append(Raw(path))
        return opened[-1]

    yield open_socket
    for host in opened:
        host.close()
