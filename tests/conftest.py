"""Fixtures. Tests drive real processes, in scratch folders, against a scripted model."""

import contextlib
import gc
import os
import resource
import subprocess
import sys

import pytest

from tests.support import forks
from tests.support.caseless import caseless, takes_any_bytes
from tests.support.cli import Cli
from tests.support.home import Home
from tests.support.host import Host
from tests.support.machine import isolate, restore
from tests.support.model import MockModel
from tests.support.transports import TRANSPORTS, Daemon

# The runtimes keep their bytecode in any case. Without it, each worker compiles the tests and the SDKs on every run.
sys.dont_write_bytecode = False
# A worker's heap is mostly the modules of SDKs, which the collector would otherwise search again and again.
gc.set_threshold(100_000)
# A Mac's shell allows 256 descriptors, and some tests play more hosts than that.
_soft, _hard = resource.getrlimit(resource.RLIMIT_NOFILE)
if 0 <= _soft < 1024:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, _hard))


def pytest_addoption(parser):
    parser.addoption("--transport", choices=TRANSPORTS, help="the transport of every host")
    parser.addoption("--cold", action="store_true", help="start a new interpreter for every runtime, and fork none")
    parser.addoption("--mac-disk", action="store_true", help="put the scratch folders on a disk that ignores case")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """A test spends much of its time waiting for its processes, so one worker for each core would leave them idle."""
    return min(2 * os.cpu_count(), 16)


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if "transport" in metafunc.fixturenames and marked("every_transport") and not marked("stdio_only"):
        chosen = metafunc.config.getoption("transport")
        metafunc.parametrize("transport", [chosen] if chosen else TRANSPORTS)


@pytest.fixture(scope="session", autouse=True)
def fork_servers(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        # macOS's frameworks are not safe to use after a fork.
        if sys.platform == "linux" and not pytestconfig.getoption("cold"):
            patch.setattr(subprocess, "Popen", forks.Popen)
        yield
    for server in forks.Popen.servers.values():
        server.close()


@pytest.fixture(scope="session", autouse=True)
def disk(pytestconfig, tmp_path_factory):
    with caseless(tmp_path_factory.getbasetemp()) if pytestconfig.getoption("mac_disk") else contextlib.nullcontext():
        yield


@pytest.fixture(autouse=True)
def kind_of_start(request, monkeypatch):
    if request.node.get_closest_marker("cold_start"):
        monkeypatch.setattr(subprocess, "Popen", forks.ColdPopen)
    monkeypatch.setattr(forks.Popen, "uses_mcp", "mcp" in request.node.keywords)


@pytest.fixture(scope="session", autouse=True)
def isolated():
    """For the whole session, since the fixtures that tests share start runtimes too."""
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, [])
        yield


@pytest.fixture(autouse=True)
def machine(request, monkeypatch):
    if request.node.get_closest_marker("own_environment"):
        restore(monkeypatch)
    elif programs := [name for marker in request.node.iter_markers("needs") for name in marker.args]:
        isolate(monkeypatch, programs)


@pytest.fixture
def transport(request):
    chosen = request.config.getoption("transport")
    return chosen if chosen and not request.node.get_closest_marker("stdio_only") else "stdio"


@pytest.fixture
def workspace(tmp_path):
    path = tmp_path.resolve() / "workspace"
    path.mkdir()
    return path


@pytest.fixture
def any_bytes(tmp_path):
    if not takes_any_bytes(tmp_path):
        pytest.skip("this disk refuses a name that is not UTF-8")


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


@pytest.fixture
def spawn_host(home, workspace, model, transport, daemon):
    """Makes further hosts on the same home: `spawn_host(env={...}, args=[...])`."""
    with contextlib.ExitStack() as daemons, contextlib.ExitStack() as cleanup:

        def spawn(**options):
            host = Host(home, workspace, model, **{"transport": transport, **options})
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
