import re
from bisect import bisect_left
from functools import partial
from itertools import islice
from typing import Annotated

from msgspec import Meta

from yuuki_runtime.config.files import line_ending
from yuuki_runtime.config.redaction import KNOWN, PLACEHOLDER
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.tools.base import HIDDEN_KEY, Action, Arguments, ToolContext, ToolError, staged_tool, writes_path
from yuuki_runtime.tools.files.change import stage_change
from yuuki_runtime.tools.files.diff import shared_start
from yuuki_runtime.tools.files.disk import MAX_CHANGED_BYTES
from yuuki_runtime.tools.files.lookalikes import fold
from yuuki_runtime.tools.files.text import EncodingName

HINT_PLACES = 10
HINT_CHARACTERS = 2000


class EditFileArgs(Arguments, frozen=True):
    path: str
    old_text: Annotated[str, Meta(min_length=1)]
    new_text: str
    replace_all: bool = False
    encoding: EncodingName = ""


@staged_tool(writes_path)
async def edit_file(args: EditFileArgs, ctx: ToolContext) -> Action:
    """Replace old_text with new_text in a file. old_text must match exactly, indentation included and without line
    numbers, and in only one place unless replace_all is set."""
    own = args.old_text, args.new_text
    return await stage_change(ctx, args.path, args.encoding, partial(replace_text, args), own)


def replace_text(args: EditFileArgs, text: str | None) -> tuple[str, str]:
    if text is None:
        raise ToolError(f"{args.path} does not exist. Check its exact name, or create it with write_file.")
    # Old Mac programs, and Excel's "CSV (Macintosh)", end lines with a lone carriage return.
    if line_ending(text) == "\r" and "\r" not in args.old_text + args.new_text:
        changed, remark = replace_text(args, text.replace("\r", "\n"))
        return changed.replace("\n", "\r"), remark
    # The model never sees carriage returns, so matching ignores them.
    plain, old, new = (part.replace("\r\n", "\n") for part in (text, args.old_text, args.new_text))
    if old == new:
        raise ToolError("old_text and new_text are the same, so there is nothing to change.")
    start = plain.find(old)
    if start < 0 and PLACEHOLDER in old:
        raise ToolError(f"old_text is not in the file. {HIDDEN_KEY}")
    if start < 0:
        raise ToolError(f"old_text is not in the file. {_hint(plain, old)}")
    if not args.replace_all and plain.find(old, start + 1) >= 0:
        raise ToolError(
            f"old_text matches in more than one place (line {_listed(_lines_of(plain, old))}). "
            "Include more of the text around it, or set replace_all."
        )
    starts = [match.start() for match in re.finditer(re.escape(old), plain)]
    if len(starts) * (len(new) - len(old)) > MAX_CHANGED_BYTES:
        raise ToolError(f"Replacing all {len(starts)} matches would make the file too large. Use shell.")
    remark = f"Replaced {len(starts)} match(es), the first at line {_lines_of(plain, old)[0]}."
    return _splice(text, starts, old, new), remark


def _splice(text: str, starts: list[int], old: str, new: str) -> str:
    """Put `new` for `old` at `starts`, which count a CRLF as one character."""
    # What both share at either end is left alone, and so keeps its own line endings.
    head = shared_start(old, new)
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    new = new[head : len(new) - tail]
    crlfs = [match.start() - n for n, match in enumerate(re.finditer("\r\n", text))]
    last_break = text.rfind("\n")
    pieces: list[str] = []
    done, line_end = 0, -1
    for start in starts:
        begin, end = (at + bisect_left(crlfs, at) for at in (start + head, start + len(old) - tail))
        if line_end < begin:
            line_end = text.find("\n", begin) if begin <= last_break else last_break
        ending = "\r\n" if line_end > 0 and text[line_end - 1] == "\r" else "\n"
        pieces += text[done:begin], new.replace("\n", ending)
        done = end
    return "".join([*pieces, text[done:]])


def _hint(text: str, old: str) -> str:
    """Points at what the model probably meant. Only the model may decide that it did."""
    loose_text, loose_old = _loose(text), _loose(old).strip("\n")
    for wanted, claim in (
        (loose_old, "Apart from spaces or punctuation, it matches"),
        (loose_old.partition("\n")[0], "Its first line is found"),
    ):
        if wanted and (numbers := _lines_of(loose_text, wanted)):
            lines = islice(text.split("\n"), numbers[0] - 1, numbers[0] + loose_old.count("\n"))
            actual = well_formed(KNOWN.redact("\n".join(lines))[:HINT_CHARACTERS])
            return f"{claim} at line {_listed(numbers)}. Copy the text exactly; line {numbers[0]} on reads:\n{actual}"
    return "Read the file again and copy the text exactly, without the line numbers."


def _loose(text: str) -> str:
    return fold(text).replace(" ", "").replace("\t", "")


def _lines_of(text: str, part: str) -> list[int]:
    """The lines on which the first few occurrences start."""
    found = islice(re.finditer(re.escape(part), text), HINT_PLACES)
    return sorted({text.count("\n", 0, match.start()) + 1 for match in found})


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers))
