"""Takes one dictation. The model loads while the user speaks, so the main thread has it and another has the audio."""

import os
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from importlib.util import find_spec
from typing import BinaryIO

import msgspec

from yuuki_runtime.protocol.codec import encode_line
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.events import SpeechError, SpeechEvent, SpeechFinal, SpeechPartial, SpeechState
from yuuki_runtime.speech.orders import Start
from yuuki_runtime.system import extras
from yuuki_runtime.system.workers import take_stdout


class Helper:
    def __init__(self) -> None:
        self._write, self._writing = take_stdout(), threading.RLock()
        self._heard: Future[tuple[Start, str | BinaryIO]] = Future()
        self._recording = self._loaded = False

    def tell(self, event: SpeechEvent) -> None:
        with self._writing:
            self._write(encode_line(event))

    def attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
        except YuukiError as error:
            self.tell(SpeechError(error.code, error.message))
        except Exception as error:
            traceback.print_exc()
            self.tell(SpeechError("helper_failed", f"Whisper failed: {error!a:.300}"))

    def listen(self) -> None:
        order = msgspec.json.decode(sys.stdin.buffer.readline(), type=Start)
        from yuuki_runtime.speech.whisper.microphone import record

        source = order.path or record(self._until_stopped)
        with self._writing:
            self._heard.set_result((order, source))
            self._tell_state()

    def transcribe(self, name: str) -> None:
        from yuuki_runtime.speech.whisper import audio, model

        whisper = model.load(name, lambda text, done, total: self._tell_state(f"{text}: {done * 100 // total}%"))
        self._loaded = True
        self._tell_state()
        order, source = self._heard.result()
        language, pieces = model.transcribe(whisper, audio.samples_of(source), order.language)
        text = ""
        for piece in pieces:
            text += piece
            self.tell(SpeechPartial(text.strip()))
        self.tell(SpeechFinal(text.strip(), language if text else None))

    def _until_stopped(self) -> None:
        self._recording = True
        self._tell_state()
        sys.stdin.buffer.readline()

    def _tell_state(self, text: str | None = None) -> None:
        with self._writing:
            if self._heard.done():
                self.tell(SpeechState("transcribing" if self._loaded else "loading", text))
            elif self._recording:
                self.tell(SpeechState("recording", text))


def main(name: str) -> None:
    helper = Helper()
    if not all(map(find_spec, ("faster_whisper", "opencc", "sounddevice"))):
        message = f"Dictation needs the `speech` extra. Run: {extras.command_for('speech')}"
        return helper.tell(SpeechError("missing_extra", message))
    threading.Thread(target=helper.attempt, args=(helper.listen,), daemon=True).start()
    helper.attempt(lambda: helper.transcribe(name))
    # An orderly exit would trip over the thread that reads stdin.
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
