import contextlib

import pytest

from tests.http.remote import Remote
from tests.support.home import Home
from tests.support.model import MockModel
from tests.support.transports import Daemon


class Server:
    """A daemon that listens, and an admin's device through which more are paired."""

    def __init__(self, home, model, cleanup):
        self.home, self.model, self.daemon, self._cleanup = home, model, Daemon(home), cleanup
        cleanup.callback(self._stop)

    def open(self, *arguments, tls=None):
        self.home.set(http={"address": "0"})
        if arguments:
            self.daemon("start", *arguments)
        self.pairing = self.daemon("pair", "--admin")
        self.url = self.daemon("status")["url"] if arguments else self.pairing["url"]
        self.admin = Remote(self.url, self._cleanup, tls=tls).paired(self.pairing["code"])
        return self

    def stranger(self, cleanup):
        return Remote(self.url, cleanup)

    def code(self, **fields):
        return self.admin.request("device.pair", **fields)["code"]

    def _stop(self):
        self.daemon.stop()
        log = self.home.path / "yuuki.log"
        assert not log.exists() or "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One daemon for all the tests that leave it as it was, since starting it takes longer than they do."""
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(contextlib.closing(MockModel()))
        yield Server(Home(tmp_path_factory.mktemp("server").resolve(), model.url), model, stack).open()


@pytest.fixture
def own_server(home, model, cleanup):
    """Not yet open."""
    return Server(home, model, cleanup)


@pytest.fixture
def stranger(server, cleanup):
    return server.stranger(cleanup)


@pytest.fixture
def device(server, stranger, workspace):
    server.admin.request("session.new", workspace=str(workspace))
    return stranger.paired(server.code())
