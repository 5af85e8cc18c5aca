import asyncio
import inspect

import pytest

from tests.support import PATIENCE
from yuuki_runtime.client import Client


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    test = pyfuncitem.obj
    if inspect.iscoroutinefunction(test):
        pyfuncitem.obj = lambda **fixtures: asyncio.run(asyncio.wait_for(test(**fixtures), PATIENCE))
    return (yield)


@pytest.fixture
def place(home, workspace):
    return {"cwd": workspace, "env": home.environment()}


@pytest.fixture
def client(place):
    return Client.spawn(**place)
