import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from faster_whisper import WhisperModel
from faster_whisper.utils import _MODELS as SIZES
from opencc import OpenCC

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system import hub

# Without its tokenizer, faster-whisper would fetch another model's.
_NEEDED = ["config.json", "model.bin", "tokenizer.json"]
_NAMING = (
    'Set `model` under [speech] to a size such as "small", to OWNER/NAME of a CTranslate2 Whisper model on '
    "huggingface.co, or to a folder."
)


def load(name: str, report: hub.Report) -> Any:
    kind = hub.Format([*_NEEDED, "preprocessor_config.json", "vocabulary.*"], _missing, _NAMING)
    try:
        return WhisperModel(str(hub.find(SIZES.get(name, name), kind, report)), "cpu", compute_type="int8")
    except hub.HubError as error:
        raise YuukiError("no_model", str(error)) from None
    except Exception as error:
        raise YuukiError("no_model", f"{name} cannot be loaded: {error!s:.300}. {_NAMING}") from None


def transcribe(whisper: Any, samples: Any, tag: str | None) -> tuple[str, Iterable[str]]:
    """The language, and the text as it is made."""
    language, *variants = re.split("[-_]", (tag or "").lower())
    if language and language not in whisper.supported_languages:
        raise YuukiError("no_model", f"This model does not know the language {tag!r}.")
    # Without the filter for voice, Whisper makes up words for silence.
    segments, info = whisper.transcribe(samples, language or None, vad_filter=True)
    texts: Iterable[str] = (segment.text for segment in segments)
    if info.language == "zh":
        # Whisper writes either script. A prompt would steer it, but can turn up in the transcript.
        traditional = {"tw", "hk", "mo", "hant"} & {*variants} and "hans" not in variants
        texts = map(OpenCC("s2t" if traditional else "t2s").convert, texts)
    return info.language, texts


def _missing(files: Collection[str], folder: Path | None) -> list[str]:
    return [file for file in _NEEDED if file not in files]
