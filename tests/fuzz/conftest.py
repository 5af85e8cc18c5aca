import pytest

from tests.policy.scene import Scene


@pytest.fixture(scope="package")
def scene(tmp_path_factory):
    return Scene(tmp_path_factory.mktemp("scene").resolve())
