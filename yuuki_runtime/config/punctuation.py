"""Names the character that an input method, a word processor or a web page left where a parser wants ASCII."""

import re
import unicodedata


def stray_character(text: str, line: int, column: int) -> str:
    """A sentence about the place where parsing failed, or nothing. It quotes no value, since one may be a secret."""
    written = "".join(text.split("\n")[line - 1 : line])
    found = written[column - 1 : column]
    if found.isascii() or found.isalnum():
        # A string that ends in a curly quote fails further on.
        found = "".join(re.findall("[“”‘’]", written)[-1:])
    if not found:
        return ""
    name = unicodedata.name(found, "control character").lower()
    return f"Line {line} has U+{ord(found):04X} ({name}). Retype it in ASCII, or remove it"
