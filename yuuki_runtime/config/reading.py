"""Reads the small text files that people write: settings, instructions, skills and the like."""

import io
import os
import stat

from yuuki_runtime.config.files import version_of

NOT_UTF8 = "is not UTF-8 text. Save it as UTF-8"


class UnusableError(Exception):
    """The message goes on from the file's name: "is not an ordinary file"."""


def current_version(path: str, max_bytes: int) -> object | None:
    """A key for caching what the file holds, or None if there is no file."""
    try:
        info = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        # To take it for no file would quietly drop the rules that it held before its target moved.
        if os.access(path, os.F_OK, follow_symlinks=False):
            raise UnusableError("is a link to something that does not exist") from None
        return None
    except OSError as error:
        raise _unreadable(error) from None
    if not stat.S_ISREG(info.st_mode):
        raise UnusableError("is not an ordinary file")
    if info.st_size > max_bytes:
        raise UnusableError(f"is larger than {max_bytes // 1024:,} KiB. Shorten it")
    return version_of(info)


def read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise _unreadable(error) from None


def text_of(data: bytes) -> str:
    """Without a BOM, and with LF for any line ending."""
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise UnusableError(NOT_UTF8) from None
    # UTF-16 without a BOM can be valid UTF-8.
    if "\0" in text:
        raise UnusableError(NOT_UTF8)
    return text


def line_ending(text: str) -> str:
    """The one that all of its lines have; LF if they differ."""
    if "\n" not in text:
        return "\r" if "\r" in text else "\n"
    return "\r\n" if text.count("\n") == text.count("\r\n") else "\n"


def _unreadable(error: OSError) -> UnusableError:
    return UnusableError(f"cannot be read: {error.strerror}")
