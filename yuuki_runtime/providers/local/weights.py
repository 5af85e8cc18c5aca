"""The files of a chat model. Runs in the worker."""

import json
from collections.abc import Collection
from pathlib import Path

from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.system import hub

SHARD_INDEX = "model.safetensors.index.json"
NAMING = "Use local/OWNER/NAME for a safetensors chat model on huggingface.co, or local/./FOLDER for one on disk."


def find(name: str, report: hub.Report) -> Path:
    try:
        return hub.find(name, hub.Format(["*.json", "*.jinja", "model*.safetensors"], _missing, NAMING), report)
    except hub.HubError as error:
        raise YuukiError(error.code, str(error)) from error


def _missing(files: Collection[str], folder: Path | None) -> list[str]:
    weights = ["model.safetensors"]
    if SHARD_INDEX in files:
        weights = sorted({*json.loads((folder / SHARD_INDEX).read_bytes())["weight_map"].values()}) if folder else []
    return [file for file in ["config.json", "tokenizer.json", *weights] if file not in files]
