"""What Yuuki's own Python processes start with, whatever the user has exported for their projects."""

import os
import sys

# The folder that holds this package.
_SOURCE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
_NEEDED = (
    *("LD_", "DYLD_", "PYTHONHOME", "PYTHONPLATLIBDIR", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYTHONUTF8"),
    *("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"),
)


def _search_path(env: dict[str, str]) -> list[str]:
    return [os.path.abspath(entry) for entry in path.split(os.pathsep)] if (path := env.get("PYTHONPATH")) else []


def python_variables(env: dict[str, str]) -> dict[str, str]:
    """Those of `env` that Python may need to start. A PYTHONPATH is meant for Yuuki only if Yuuki is on it."""
    needed = {name: value for name, value in env.items() if name.startswith(_NEEDED)}
    if _SOURCE in map(os.path.realpath, folders := _search_path(env)):
        needed["PYTHONPATH"] = os.pathsep.join(folders)
    return needed


# Read once, since a helper outlives the host that first needed it and serves the others too.
_AT_START = dict(os.environ)
OWN_PYTHON = python_variables(_AT_START)
OWN_LOADER = {name: value for name, value in OWN_PYTHON.items() if name.startswith(("LD_", "DYLD_"))}


def prefer_own_modules() -> None:
    """A project's `yaml.py`, or packages for another Python, must not stand in for what Yuuki was installed with."""
    if "PYTHONPATH" not in OWN_PYTHON:
        theirs = {folder for folder in _search_path(_AT_START) if folder != os.path.dirname(os.__file__)}
        sys.path.sort(key=theirs.__contains__)
