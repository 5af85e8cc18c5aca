import base64
import hashlib
import io
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from anyio import from_thread
from msgspec import Meta

from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.protocol.codec import well_formed
from yuuki_runtime.protocol.conversation import Sight
from yuuki_runtime.protocol.displays import ExcerptDisplay
from yuuki_runtime.protocol.limits import IMAGE_BYTES, KIB, MIB, TOOL_OUTPUT_BYTES
from yuuki_runtime.tools.base import Arguments, ToolContext, ToolError, ToolResult, tool
from yuuki_runtime.tools.files.disk import MAX_CHANGED_BYTES, open_regular, plain_digest, stored_digest
from yuuki_runtime.tools.files.documents import MAX_DOCUMENT_BYTES, document_text, may_be_document
from yuuki_runtime.tools.files.notebooks import is_notebook, notebook_view
from yuuki_runtime.tools.files.reading import look_at, page_arguments, reads_path_or_lookalike
from yuuki_runtime.tools.files.text import HEAD_BYTES, EncodingName, encoding_for, is_image

# Leaves room for the notes around a page.
PAGE_BYTES = TOOL_OUTPUT_BYTES - 2 * KIB
CHUNK_CHARACTERS = 256 * KIB
PICTURES_PER_PAGE = 4


class _DocumentFoundError(Exception):
    """Takes a document's bytes out of the thread that read them, to where a cancel can end its worker."""


class ReadFileArgs(Arguments, frozen=True):
    path: str
    offset: Annotated[int, Meta(ge=0, description="First line, from 1.")] = 1
    limit: Annotated[int, Meta(ge=1, description="Number of lines.")] = 2000
    column: Annotated[int, Meta(ge=0, description="Only to continue a line that was cut.")] = 1
    encoding: EncodingName = ""


@tool(reads_path_or_lookalike, concurrent=True)
async def read_file(args: ReadFileArgs, ctx: ToolContext) -> ToolResult:
    """Read a text file, image, notebook, PDF or Office file. Each line starts with its number and a tab, which are
    not part of the file. A long file comes in pages that say how to continue."""
    try:
        return await look_at(ctx, args.path, partial(_read, args, ctx))
    except _DocumentFoundError as document:
        data: bytes = document.args[0]
    text = await document_text(ctx.launcher, data)
    return await look_at(ctx, args.path, partial(_view, args, ctx, data, text, {}))


def _read(args: ReadFileArgs, ctx: ToolContext, path: Path) -> ToolResult:
    first, column = max(args.offset, 1), max(args.column, 1)
    with open_regular(path) as file:
        head = file.read(HEAD_BYTES)
        if is_image(head):
            return _picture(ctx.shown(path), head + file.read(IMAGE_BYTES))
        size = os.fstat(file.fileno()).st_size
        if may_be_document(head) and (not args.encoding or b"\0" in head):
            if size > MAX_DOCUMENT_BYTES:
                raise ToolError(f"It is a document or archive of over {MAX_DOCUMENT_BYTES // MIB} MiB. Use shell.")
            raise _DocumentFoundError(head + file.read())
        may_be_notebook = is_notebook(path.name) and not args.encoding and size <= MAX_DOCUMENT_BYTES
        if may_be_notebook and (notebook := notebook_view(data := head + file.read())):
            return _view(args, ctx, data, notebook.text, notebook.pictures, path)
        encoding = encoding_for(args.encoding, head)
        file.seek(0)
        # Taken before the text, so that a save in between makes the digest stale and not the text.
        seen = stored_digest(file.read(MAX_CHANGED_BYTES)) if size <= MAX_CHANGED_BYTES else "too large"
        file.seek(len(encoding.bom))
        with io.TextIOWrapper(file, encoding.codec, "surrogateescape", newline="\n") as text:
            try:
                window, column = _window(text, first, column)
            except UnicodeError:
                raise encoding.mismatch() from None
    lines, rest = _page(window, first, column, args.limit)
    body = "\n".join(lines)
    if (clean := well_formed(body)) != body and not encoding.lenient:
        raise encoding.mismatch()
    last = first + len(lines) - 1
    if rest:
        clean += f"\n[The file goes on ({size} bytes in all). Continue with {page_arguments(rest)}.]"
    # The digest must not count as seen if the model is never shown the page.
    from_thread.check_cancelled()
    ctx.seen[str(path)] = plain_digest(seen)
    display = ExcerptDisplay(path=ctx.shown(path), first_line=first, last_line=last, more=bool(rest))
    sight = Sight(well_formed(str(path)), seen, (first, column), rest)
    return ToolResult(clean or "[The file is empty.]", display, sight=sight)


def _view(
    args: ReadFileArgs, ctx: ToolContext, data: bytes, text: str, pictures: dict[int, str], path: Path
) -> ToolResult:
    """A page of `text`, which shows only part of what `data` holds. So it is no `Sight`, and permits no overwriting."""
    first = max(args.offset, 1)
    window, column = _window(io.StringIO(text, newline="\n"), first, max(args.column, 1))
    lines, rest = _page(window, first, column, args.limit)
    last, images = first + len(lines) - 1, []
    if numbers := [number for number in pictures if first <= number <= last]:
        from yuuki_runtime.tools.pictures import checked_image

        for number in numbers[:PICTURES_PER_PAGE]:
            remark = " It is damaged."
            with suppress(ToolError, ValueError):
                images.append(checked_image(base64.b64decode(pictures[number])))
                remark = f" It is image {len(images)} of this result."
            lines[number - first] += remark
        for number in numbers[PICTURES_PER_PAGE:]:
            lines[number - first] = f"{number}\t[Read from here to see a picture]"
    if rest:
        total = text.count("\n") + 1
        lines.append(f"[The text goes on ({total} lines in all). Continue with {page_arguments(rest)}.]")
    from_thread.check_cancelled()
    ctx.seen[str(path)] = hashlib.sha256(data).hexdigest()
    display = ExcerptDisplay(path=ctx.shown(path), first_line=first, last_line=last, more=bool(rest))
    return ToolResult(well_formed("\n".join(lines)), display, images=tuple(images))


def _picture(shown: str, data: bytes) -> ToolResult:
    from yuuki_runtime.tools.pictures import checked_image

    image = checked_image(data)
    return ToolResult(f"[Image {shown}, {image.width} x {image.height}]", image.display(shown), images=(image,))


def _window(text: io.TextIOBase, line: int, column: int) -> tuple[str, int]:
    """More than a page of text from a position, or all that is left. Memory is the same for any file.

    Also its column, which is moved back if it lies inside a key.
    """
    ahead, unfinished = line - 1, False
    chunk = text.read(CHUNK_CHARACTERS)
    while chunk and (breaks := chunk.count("\n")) < ahead:
        from_thread.check_cancelled()
        ahead, unfinished = ahead - breaks, chunk[-1] != "\n"
        chunk = text.read(CHUNK_CHARACTERS)
    if chunk:
        chunk, ahead, unfinished = chunk.split("\n", ahead)[-1] + text.read(1), 0, False
    if not chunk and line > 1:
        raise ToolError(f"The file has only {line - 1 - ahead + unfinished} line(s). Use a smaller offset.")
    ahead, before, margin = column - 1, "", KNOWN.longest + 1
    while 0 < len(chunk) <= ahead and "\n" not in chunk:
        from_thread.check_cancelled()
        ahead, before, chunk = ahead - len(chunk), (before + chunk)[-margin:], text.read(CHUNK_CHARACTERS)
    if column > 1 and (not chunk or "\n" in chunk[:ahead]):
        raise ToolError(f"Line {line} ends before column {column}.")
    before, size = (before + chunk[:ahead])[-margin:], PAGE_BYTES + margin
    window = before + (chunk[ahead:] + text.read(size))[:size]
    start = KNOWN.around(window, len(before))[0] if before else 0
    return window[start:], column - len(before) + start


def _page(window: str, first: int, column: int, limit: int) -> tuple[list[str], tuple[int, int] | None]:
    """The numbered lines that fit, and the line and column at which to read on, if anything is left."""
    page: list[str] = []
    room = PAGE_BYTES
    for number, line in enumerate(window.removesuffix("\n").split("\n") if window else [], first):
        shown = f"{number}\t" + line.removesuffix("\r")
        # A stray byte takes three here, as its replacement will.
        data = shown.encode(errors="surrogatepass")
        room -= len(data) + 1
        if page and (room < 0 or len(page) == limit):
            return page, (number, 1)
        if room < 0:
            fitting = len(well_formed(shown).encode()[: PAGE_BYTES - 1].decode(errors="ignore"))
            fitting = KNOWN.around(shown, fitting)[0]
            return [shown[:fitting]], (number, column + fitting - len(str(number)) - 1)
        page.append(shown)
    return page, None
