"""Any audio file as Whisper's samples. faster-whisper's own decoder has no bound, and skips damage in silence."""

from itertools import chain
from typing import Any, BinaryIO

import av
import numpy

from yuuki_runtime.protocol.errors import YuukiError

RATE = 16_000
MAX_MINUTES = 60
# FFmpeg also reads playlists, which name other files and addresses.
_FORMATS = "wav,mp3,ogg,flac,mov,matroska,aiff,caf,aac,amr"


def samples_of(source: str | BinaryIO) -> Any:
    samples, resampler = bytearray(), av.AudioResampler("flt", "mono", RATE)
    av.logging.set_level(av.logging.ERROR)
    options = {"format_whitelist": _FORMATS}
    try:
        with av.logging.Capture(local=False) as logs, av.open(source, "r", container_options=options) as file:
            if not file.streams.audio:
                raise YuukiError("bad_audio", "The file has no sound in it.")
            for frame in chain(file.decode(audio=0), [None]):
                for converted in resampler.resample(frame):
                    samples += converted.to_ndarray().tobytes()
                if len(samples) > MAX_MINUTES * 60 * RATE * 4:
                    raise YuukiError("too_long", f"The audio is longer than {MAX_MINUTES} minutes.")
        # For some formats FFmpeg only logs the damage, and leaves out what follows it.
        if damage := [message for *_, message in logs if "ended prematurely" not in message]:
            raise ValueError(damage[0].strip())
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        formats = "WAV, MP3, M4A, Ogg, WebM, FLAC, AIFF, CAF, AAC or AMR"
        raise YuukiError("bad_audio", f"The audio is damaged, or is not {formats}: {cause}.") from None
    return numpy.frombuffer(samples, numpy.float32)
