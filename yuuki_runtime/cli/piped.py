"""What was piped or redirected into `yuuki run` or the terminal UI.

It is read before the event loop starts, while Ctrl-C still simply ends the process.
"""

import errno
import os
import select
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from yuuki_runtime.cli.process import complain
from yuuki_runtime.language import N_, _, translated
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import INPUT_LINE_BYTES, KIB, MIB

SILENCE_SECONDS = 3
ATTACHMENT_NAME = "stdin"

_LEFT = N_("Nothing came on stdin for {seconds} s, so it is left out. To skip this wait, add </dev/null.").format(
    seconds=SILENCE_SECONDS
)
_STILL_OPEN = N_("Waiting for the end of stdin.")


def read_piped(*, wanted: bool, hint: str = "") -> bytes:
    """Unless it is `wanted`, a terminal is not read, and a pipe is left if it stays silent, with a note and `hint`.

    Many programs start their children with a pipe that they never write to or close.
    """
    if sys.stdin is None or (os.isatty(0) and not wanted):
        return b""
    data, may_mention = bytearray(), not wanted
    while len(data) <= INPUT_LINE_BYTES:
        if not select.select([0], [], [], SILENCE_SECONDS if may_mention else None)[0]:
            complain(_STILL_OPEN if data else f"{translated(_LEFT)} {hint}".rstrip())
            if not data:
                break
            may_mention = False
        elif chunk := _read():
            data += chunk
        else:
            break
    return bytes(data)


def _read() -> bytes:
    try:
        return os.read(0, 256 * KIB)
    except OSError as error:
        # nohup leaves stdin open for writing only.
        if error.errno == errno.EBADF:
            return b""
        raise OSError(error.errno, error.strerror, _("Stdin")) from None


def content_of(data: bytes) -> str | bytes:
    """Text, or an image."""
    if len(data) > INPUT_LINE_BYTES:
        raise _refused(_("Stdin is larger than {size} MiB.").format(size=INPUT_LINE_BYTES // MIB))
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise YuukiError("usage", _("Stdin is UTF-16. Pipe it through `iconv -f utf-16 -t utf-8`."))
    if b"\0" in data or data.startswith(b"%PDF-"):
        from yuuki_runtime.tools.files.text import is_image

        if not is_image(data):
            raise _refused(_("Stdin is neither text nor an image."))
        return data
    # A stray byte in a log or a diff can be spelled out. Two in a row are another encoding, which that would garble.
    marked = data.replace("\ufffd".encode(), b"?").decode(errors="replace")
    if (at := marked.find("\ufffd\ufffd")) >= 0:
        line = marked.count("\n", 0, at) + 1
        raise YuukiError(
            "usage",
            _("Line {line} of stdin is not UTF-8. Convert it first, as with `iconv -f gbk -t utf-8` for GBK.").format(
                line=line
            ),
        )
    if "\ufffd" in marked:
        complain(_("Some bytes of stdin are not UTF-8. The model gets them spelled out, like \\xe9."))
    text = data.decode("utf-8-sig", "backslashreplace")
    if "\r\n" not in text:
        return text
    from yuuki_runtime.config.files import line_ending

    # Mixed endings stay: in a diff they may be the change.
    return text.replace("\r\n", "\n") if line_ending(text) == "\r\n" else text


def _refused(why: str) -> YuukiError:
    return YuukiError("usage", _("{why} Save it as a file, and name that in the task.").format(why=why))
