"""The command that adds an extra. `test_installing.py` runs it with each installer."""

import shlex
import sys

from yuuki_runtime.system import extras


def test_pipx_is_given_only_the_packages_of_the_extra(tmp_path, monkeypatch):
    (tmp_path / "pipx_metadata.json").write_text("{}")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    *command, package = shlex.split(extras.command_for("http"))
    assert command == ["pipx", "inject", tmp_path.name] and package.startswith("segno")
