import io
import wave
from collections.abc import Callable

from yuuki_runtime.protocol.errors import YuukiError

_REMEDY = "Check that this machine has one, and that the program which started Yuuki may use it."


def record(wait: Callable[[], None]) -> io.BytesIO:
    """A WAV file in memory. The microphone is open only while `wait` runs."""
    try:
        import sounddevice
    except Exception as error:
        # Importing it loads and starts PortAudio.
        message = f"The sound system cannot be used ({error}). On Debian it needs libportaudio2."
        raise YuukiError("no_microphone", message) from None
    pieces: list[bytes] = []
    try:
        # At the device's own rate, which may be the only one that it has.
        with sounddevice.RawInputStream(
            channels=1, dtype="int16", callback=lambda data, *_: pieces.append(bytes(data))
        ) as stream:
            wait()
            rate = round(stream.samplerate)
    except sounddevice.PortAudioError as error:
        raise YuukiError("no_microphone", f"No microphone can be opened ({error}). {_REMEDY}") from None
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(b"".join(pieces))
    file.seek(0)
    return file
