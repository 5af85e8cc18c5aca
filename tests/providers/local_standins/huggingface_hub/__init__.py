"""Stands in for the hub's client, behaving as huggingface_hub 2.9 does. The script's `hub` holds its files."""

import time
from fnmatch import fnmatch
from types import SimpleNamespace

from script import FOLDER, scripted

from .errors import DryRunError, HfHubHTTPError, HFValidationError, LocalEntryNotFoundError

FILE_BYTES = 400_000_000


def snapshot_download(name, *, allow_patterns, ignore_patterns, local_files_only=False, dry_run=False):
    folder = FOLDER / name
    if name.count("/") > 1:
        raise HFValidationError(name)
    if local_files_only:
        if not folder.exists():
            raise LocalEntryNotFoundError(name)
        return str(folder)
    if scripted("offline"):
        raise DryRunError("Dry run cannot be performed") from ConnectionRefusedError(111, "Connection refused")
    if name not in scripted("hub"):
        raise DryRunError("Dry run cannot be performed") from HfHubHTTPError(401)
    listing = [
        SimpleNamespace(
            filename=file, file_size=FILE_BYTES, commit_hash="0" * 40, will_download=not (folder / file).exists()
        )
        for file in scripted("hub")[name]
        if any(fnmatch(file, p) for p in allow_patterns) and not any(fnmatch(file, p) for p in ignore_patterns)
    ]
    return listing if dry_run else str(folder)


def hf_hub_download(name, filename, *, revision, tqdm_class):
    partial = FOLDER / name / f"{filename}.incomplete"
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_text(scripted("hub")[name][filename])
        bar = tqdm_class()
        for _ in range(1000):
            bar.update(FILE_BYTES // 2000)
        while filename == scripted("stall"):
            bar.update(1)
            time.sleep(0.01)
        partial.rename(partial.with_name(filename))
    finally:
        partial.unlink(missing_ok=True)
