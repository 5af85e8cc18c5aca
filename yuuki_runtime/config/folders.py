"""The folders of Yuuki's settings and data. `yuuki connect` has no time to import a library for this."""

import os
import sys

_ON_MAC = "Library/Application Support"


def find_folders(env: "dict[str, str] | None" = None) -> tuple[str, str]:
    """Settings, then data, with links resolved. `env` stands in for this process's variables."""
    variable = (os.environ if env is None else env).get
    if chosen := variable("YUUKI_HOME"):
        return (folder := os.path.realpath(os.path.expanduser(chosen))), folder
    user = variable("HOME") or os.path.expanduser("~")

    def folder_of(name: str, usual: str) -> str:
        if not os.path.isabs(base := variable(name, "")):
            base = os.path.join(user, _ON_MAC if sys.platform == "darwin" else usual)
        return os.path.realpath(os.path.join(base, "yuuki"))

    return folder_of("XDG_CONFIG_HOME", ".config"), folder_of("XDG_DATA_HOME", ".local/share")


def work_folder(data_folder: str) -> str:
    """Where worktrees, caches and temp files lie. Many builds break on a space, and a Mac's data folder has one."""
    user = data_folder.removesuffix(f"/{_ON_MAC}/yuuki")
    return data_folder if user == data_folder else os.path.realpath(f"{user}/Library/yuuki")
