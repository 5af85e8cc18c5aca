"""The ways to install Yuuki, each into a scratch folder."""

import os
import shlex
import subprocess

from tests.support.home import CHECKOUT

UV = CHECKOUT / ".uv/bin/uv"
COMMANDS = {
    "pip": "{python} -m venv venv && venv/bin/pip install {source} && ln -s ../venv/bin/yuuki bin",
    "uv": "uv venv --python {python} venv && uv pip install --python ./venv {source} && ln -s ../venv/bin/yuuki bin",
    "uv-tool": "uv tool install --python {python} {source}",
    "pipx-pip": "pipx install --backend pip --python {python} {source}",
    "pipx-uv": "pipx install --backend uv --python {python} {source}",
}


class Installation:
    def __init__(self, root, tools, home):
        self._root, self._home = root, home
        self.yuuki = root / "bin/yuuki"
        self.yuuki.parent.mkdir(parents=True)
        self._installer_env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"} | {
            "PATH": os.pathsep.join([str(tools), os.environ["PATH"]]),
            "UV_TOOL_DIR": str(root / "tools"),
            "PIPX_HOME": str(root / "pipx"),
            "PIPX_MAN_DIR": str(root / "man"),
            "PIP_NO_COMPILE": "0",  # To pip, that means not to compile.
            **dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), str(self.yuuki.parent)),
        }

    def install(self, installer, python, source):
        self.shell(COMMANDS[installer].format(python=shlex.quote(python), source=shlex.quote(str(source))))

    def shell(self, command):
        done = subprocess.run(command, shell=True, cwd=self._root, env=self._installer_env, capture_output=True)
        assert done.returncode == 0, f"{command}\n{done.stdout.decode()}{done.stderr.decode()}"

    def __call__(self, *arguments, cwd=None):
        options = {"cwd": cwd or self._home.user, "env": self._home.environment(), "stdin": subprocess.DEVNULL}
        return subprocess.run([self.yuuki, *arguments], capture_output=True, text=True, timeout=120, **options)

    def follow(self, message):
        """Run the command that the message ends with."""
        assert "Run: " in message, message
        self.shell(message.partition("Run: ")[2].splitlines()[0])
