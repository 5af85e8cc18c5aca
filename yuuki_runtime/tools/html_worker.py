"""The worker that turns a page into Markdown. A request is a content type and a body.

The library holds the GIL, cannot be interrupted, and may take much memory, so it stays out of the runtime.
"""

import re
import sys

from html_to_markdown import ConversionError, ConversionOptions, PreprocessingOptions, convert
from w3lib.encoding import html_to_unicode

from yuuki_runtime.system.answering import answer_requests

MAX_DEPTH = 512

_FRONT_MATTER = r"\A---\n(?:.+\n)+?---\n"
_OPTIONS = ConversionOptions(
    skip_images=True,
    inline_data_media="drop_element",
    exclude_selectors=["svg"],
    compact_tables=True,
    max_depth=MAX_DEPTH,
    # By default, closed tabs, navigation and forms are left out. Some sites have a whole page in a form.
    hidden_content="reachable",
    preprocessing=PreprocessingOptions(enabled=False),
)


def _markdown(media_type: str, body: bytes) -> str:
    try:
        page = convert(html_to_unicode(media_type, body)[1], _OPTIONS)
    except ConversionError as error:
        sys.exit(str(error))
    # The front matter lists every <meta> tag. Only the title is worth its tokens.
    title = page.metadata.document.title if page.metadata else None
    text = re.sub(_FRONT_MATTER, "", page.content or "").strip()
    return "\n\n".join(filter(None, [title, text, *(f"[{warning.message}]" for warning in page.warnings)]))


if __name__ == "__main__":
    answer_requests(_markdown)
