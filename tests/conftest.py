"""Fixtures. Tests drive real processes, in scratch folders, against a scripted model."""

import contextlib
import sys

import pytest

from tests.support.cli import Cli
from tests.support.doors import DOORS, Daemon
from tests.support.forks import Launcher
from tests.support.home import Home
from tests.support.host import Host
from tests.support.machine import isolate
from tests.support.model import MockModel


def pytest_addoption(parser):
    parser.addoption("--door", choices=DOORS, help="put every host through this door, not only those of `every_door`")
    parser.addoption("--cold", action="store_true", help="start a new interpreter for every host, and fork none")


def pytest_configure(config):
    config.addinivalue_line("markers", "warm_start: is not about how a process starts, so its runtimes may be forked")


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if "door" in metafunc.fixturenames and marked("every_door") and not marked("stdio_only"):
        chosen = metafunc.config.getoption("door")
        metafunc.parametrize("door", [chosen] if chosen else DOORS)


@pytest.fixture(autouse=True)
def machine(request, monkeypatch):
    if not request.node.get_closest_marker("own_environment"):
        isolate(monkeypatch, [name for marker in request.node.iter_markers("needs") for name in marker.args])


@pytest.fixture
def door(request):
    return "stdio" if request.node.get_closest_marker("stdio_only") else request.config.getoption("door") or "stdio"


@pytest.fixture
def workspace(tmp_path):
    path = tmp_path.resolve() / "workspace"
    path.mkdir()
    return path


@pytest.fixture
def model():
    mock = MockModel()
    yield mock
    mock.close()
    assert not mock.refused


@pytest.fixture
def home(tmp_path, model):
    return Home(tmp_path.resolve(), model.url)


@pytest.fixture
def daemon(home):
    """It is not started, but it is stopped."""
    daemon = Daemon(home)
    yield daemon
    daemon.stop()


@pytest.fixture(scope="session")
def fork_server():
    with contextlib.closing(Launcher()) as launcher:
        yield launcher


@pytest.fixture
def warm(request, door):
    """The fork server, if this test may use it. A test of every door has its cold start over stdio."""
    marked = request.node.get_closest_marker
    may = marked("warm_start") or (marked("every_door") and door != "stdio")
    # macOS's frameworks are not safe to use after a fork.
    if may and sys.platform == "linux" and not request.config.getoption("cold"):
        return request.getfixturevalue("fork_server")
    return None


@pytest.fixture
def spawn_host(home, workspace, model, door, daemon, warm):
    """Makes further hosts on the same home: `spawn_host(env={...}, args=[...])`."""
    with contextlib.ExitStack() as daemons, contextlib.ExitStack() as cleanup:

        def spawn(**options):
            host = Host(home, workspace, model, **{"door": door, "launcher": warm, **options})
            daemons.callback(host.daemon.stop)
            cleanup.callback(host.stop)
            return host

        yield spawn


@pytest.fixture
def host(spawn_host):
    return spawn_host()


@pytest.fixture
def cli(home, workspace):
    with contextlib.closing(Cli(home, workspace)) as runner:
        yield runner
