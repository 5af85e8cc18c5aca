"""The built app under xvfb-run, driven by xdotool. With $SCREENSHOTS, a folder, it leaves pictures there."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import steps
from tests.support.model import MockModel

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
YUUKI = Path(sys.executable).with_name("yuuki")
TRANSCRIPT = "800x440+260+70"
ANSWER = """## 笔记已保存

I saved it as `笔记.md`. 这条笔记记录了**明天的安排**，之后可以随时修改；如果还需要别的内容，告诉我就可以。

1. 上午：review the *parser*
2. 下午：发布新版本

| File | Lines |
|---|---|
| 笔记.md | 2 |

```sh
cat 笔记.md
```"""


def until(holds):
    deadline = time.monotonic() + 60
    while not (result := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def xdotool(*arguments):
    return subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, text=True).stdout.strip()


def add_keys(characters):
    """Left to itself, xdotool binds a key for an instant, and a busy app reads the wrong character."""
    keys = " ".join(f"key <FK{n:02}> {{ [ U{ord(c):04X} ] }};" for n, c in enumerate(characters, 13))
    keymap = f"""xkb_keymap {{
        xkb_keycodes {{ include "evdev" }}; xkb_types {{ include "complete" }};
        xkb_compat {{ include "complete" }}; xkb_symbols {{ include "pc+us" {keys} }};
    }};"""
    subprocess.run(["xkbcomp", "-w0", "-", os.environ["DISPLAY"]], input=keymap, text=True, check=True)


class Window:
    def __init__(self, pid, log):
        self.pid, self.log = pid, log
        self.id = until(lambda: xdotool("search", "--onlyvisible", "--name", "^Yuuki$"))
        xdotool("windowfocus", "--sync", self.id)
        until(lambda: '"sessions"' in self.heard())
        until(self.is_drawn)

    def is_drawn(self):
        # With no window manager, gpui starts drawing only after an event.
        xdotool("mousemove", "--window", self.id, 1, 1, "mousemove_relative", 1, 1)
        return any(self.pixels())

    def heard(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def saw(self, **fields):
        return any(fields.items() <= json.loads(line).items() for line in self.heard().split("\n")[:-1])

    def click(self, x, y, button=1, times=1):
        xdotool("mousemove", "--window", self.id, x, y, "click", "--repeat", times, "--delay", 30, button)

    def pixels(self, area=TRANSCRIPT):
        return subprocess.check_output(["import", "-window", self.id, "-crop", area, "rgb:-"])

    def wait_idle(self):
        """A debug build on software Vulkan can be seconds behind its input."""

        def ticks():
            return int(Path(f"/proc/{self.pid}/stat").read_text().split()[13])

        def idle():
            before = ticks()
            time.sleep(0.7)
            return ticks() - before < 3

        until(idle)

    def stays_while_streaming(self):
        before, size = self.pixels(), self.log.stat().st_size
        until(lambda: self.log.stat().st_size > size + 25_000)
        return self.pixels() == before and before

    def photograph(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            subprocess.run(["import", "-window", self.id, f"{folder}/{name}.png"], check=True)


@pytest.fixture
def model():
    with contextlib.closing(MockModel()) as model:
        yield model


@pytest.fixture
def launch(tmp_path, model):
    home, workspace, log = tmp_path / "home", tmp_path / "workspace", tmp_path / "lines.jsonl"
    home.mkdir()
    workspace.mkdir()
    provider = f'[providers.mock]\nwire = "openai-chat"\nbase_url = "{model.url}"'
    (home / "config.toml").write_text(f'model = "mock/scripted"\nmode = "ask"\n{provider}\n')
    env = {name: os.environ[name] for name in ("PATH", "DISPLAY", "XAUTHORITY") if name in os.environ}
    env |= {"HOME": home, "YUUKI_HOME": home, "LANG": "C.UTF-8", "LOG": log, "XDG_RUNTIME_DIR": home}
    env["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"
    apps = []

    def launch(*options):
        runtime = ["sh", "-c", '"$@" | tee "$LOG"', "sh", YUUKI, "serve", *options]
        apps.append(subprocess.Popen([TARGET / "debug/yuuki-gpui", "--", *runtime], cwd=workspace, env=env))
        return Window(apps[-1].pid, log)

    yield launch
    for app in apps:
        try:
            xdotool("key", "ctrl+q")
            assert app.wait(30) == 0
        finally:
            app.kill()


def test_a_task_with_an_approval(launch, model, tmp_path):
    note = tmp_path / "workspace/笔记.md"
    model.responds(
        steps.reasoning("A file will do."), steps.call("write_file", path="笔记.md", content="# 明天\nShip it\n")
    )
    model.says(ANSWER)
    window = launch()
    add_keys("存一条笔记")
    window.wait_idle()
    window.photograph("welcome")
    xdotool("type", "Save a note 存一条笔记\r")
    until(lambda: window.saw(type="approval", status="pending"))
    assert model.last.prompt == "Save a note 存一条笔记"

    window.wait_idle()
    xdotool("type", "yes 一条笔记")
    xdotool("key", "ctrl+a", "ctrl+x", *["ctrl+v"] * 12)
    window.wait_idle()
    window.photograph("approval")
    assert not note.exists()
    xdotool("key", "ctrl+shift+y")
    until(lambda: window.saw(type="run", status="completed"))
    assert note.read_text() == "# 明天\nShip it\n"
    window.wait_idle()
    window.photograph("answer")

    model.holds(steps.text("Half"))
    xdotool("key", "Return")
    until(lambda: window.saw(type="delta", text="Half"))
    assert model.last.prompt == "yes 一条笔记" * 12
    window.wait_idle()
    xdotool("key", "ctrl+period")
    until(lambda: window.saw(type="run", status="cancelled"))


def test_a_reader_who_scrolls_up_a_long_streaming_session_stays_there(launch):
    window = launch("--load", "10000")
    window.wait_idle()
    window.click(100, 100)
    until(lambda: '"delta"' in window.heard())
    until(lambda: not window.stays_while_streaming())

    window.click(660, 300, button=4, times=10)
    place = until(window.stays_while_streaming)
    window.photograph("history")
    window.click(660, 300, button=4, times=10)
    until(lambda: window.pixels() != place)
    until(window.stays_while_streaming)

    window.click(670, 635)
    until(lambda: not window.stays_while_streaming())
    assert not window.stays_while_streaming()
