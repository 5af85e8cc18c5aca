"""Bytes from the terminal as events."""

import itertools
import time
from types import SimpleNamespace

import pytest
from textual._xterm_parser import XTermParser
from textual.events import Paste

from yuuki_runtime.terminal.driver import PasteFilter

TEXT = "log:\r\x1b[31m错误\x1b[0m one\r\x1b[200~\x1b[I\r!touch x\r\x1b"


class InputReader:
    """The filter and Textual's parser, joined as the driver joins them."""

    def __init__(self):
        self._filter, self._parser = PasteFilter(), XTermParser()

    def feed(self, data, now):
        return self._events(self._filter.feed(data, now))

    def idle(self, now):
        return self._events(self._filter.idle(now))

    def _events(self, texts):
        return [self._filter.restore(event) for text in texts for event in self._parser.feed(text)]


@pytest.mark.parametrize("pause", [0, 0.5, 60])
def test_a_paste_is_one_event_wherever_it_is_split(pause):
    data = f"\x1b[200~{TEXT}\x1b[201~x".encode()
    for at in range(len(data)):
        reader = InputReader()
        seen = [*reader.feed(data[:at], 0), *reader.idle(pause), *reader.feed(data[at:], pause)]
        assert [event.text for event in seen if isinstance(event, Paste)] == [TEXT]
        keys = [event.key for event in seen if not isinstance(event, Paste)]
        assert keys[-1] == "x" and "enter" not in keys and (pause or keys == ["x"])


def test_keys_and_broken_bytes_get_through():
    reader = InputReader()
    seen = [*reader.feed(b"\x1b", 0), *reader.idle(1), *reader.feed(b"a\x1b[", 1), *reader.feed(b"A", 1)]
    assert [event.key for event in seen] == ["escape", "a", "up"]
    assert [event.text for event in reader.feed(b"\x1b[200~\xff\x1b[201~", 1)] == ["\ufffd"]


async def test_the_screen_keeps_up_on_a_machine_that_stalls(terminal, monkeypatch):
    async with terminal() as user:
        await user.sees("Ask anything")
        await user.until(lambda: not user.ui._frame_due and time.monotonic() > user.ui._next_frame)
        # Ten milliseconds pass between any two readings of Textual's clock.
        stalls = itertools.count(0, 0.01)
        monkeypatch.setattr("textual.timer._time", SimpleNamespace(get_time=lambda: time.monotonic() + next(stalls)))
        user.ui.say("Still here.")
        await user.sees("Still here.")


async def test_the_composer_grows_and_the_spinner_turns_by_itself(terminal, model):
    model.holds()
    async with terminal() as user:
        user.submit("Go")
        user.type("one")
        user.press("ctrl+j")
        user.type("two")
        await user.sees("Working", "❯ one\n   two")
        for frame in "⠋⠼⠋":
            await user.sees(f"{frame} Working")
