"""Recognises a tool call that a model wrote as text.

A server that fails to parse a model's call passes its markup on as the answer. That text is never run.
"""

import re

import msgspec

from yuuki_runtime.protocol import codec

_BAR = "[|｜‖]{1,2}"
_DSML = f"{_BAR}DSML{_BAR} ?"
_SECTION = r"(?:\w{1,20}:)?(?:tool_calls?|function_calls?|tool_use)"
_CLOSING = rf"</(?:{_DSML}\w+|{_SECTION}|(?:\w{{1,20}}:)?(?:invoke|parameter)|function|arg_value)>"
_ENDING_TOKEN = rf"<{_BAR}(?:tool[▁_]calls?[▁_](?:section_)?end|call|eom_id){_BAR}>"
# Each has a tag and what follows that tag in a real call, so that a sentence which only names the tag does not match.
_OPENINGS = (
    # DeepSeek, from V3.2 on.
    rf"<{_DSML}(?:\w*calls>\s*+(?:<|\Z)|(?:invoke|parameter) name=)",
    # DeepSeek before that, and Kimi.
    rf"<{_BAR}tool[▁_]calls?[▁_](?:section_)?begin{_BAR}>\s*+(?:[\w.:-]*+\s*+<|\Z)",
    # Qwen and Hermes, GLM, MiniMax, Seed and Claude.
    rf"<{_SECTION}>\s*+(?:[{{\[]|[\w.-]*+\s*+<|\Z)",
    r"<(?:\w{1,20}:)?invoke name=[^<>]*+>\s*+<(?:/|(?:\w{1,20}:)?parameter)",
    r"<function=[\w.-]++>\s*+[{<]",
    # Mistral, Llama and gpt-oss.
    r"\[TOOL_CALLS\]\s*+(?:\[|[\w.-]++[\[{])",
    r"<\|python_tag\|>\s*+(?:\{|[\w.]++\()",
    r"<\|channel\|>\w++ to=",
    # The server took the call's beginning, and left its end.
    rf"^(?:{_CLOSING}|{_ENDING_TOKEN})",
)
_QUOTED = r"^ {0,3}(?P<fence>`{3,}+|~{3,}+)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]++`|^(?:>|    |\t).*"
_SCAN = f"(?m){_QUOTED}|(?P<opening>{'|'.join(_OPENINGS)})"
_TAG = f"(?P<closing>{_CLOSING}|{_ENDING_TOKEN})|<{_DSML}|{'|'.join(_OPENINGS)}|<parameter[ =]|<arg_key>"


def leaked_call(text: str) -> int | None:
    """Where the call markup begins that the text ends in."""
    if "<" not in text and "[TOOL_CALLS]" not in text:
        return None
    start = next((found.start() for found in re.finditer(_SCAN, text) if found["opening"]), None)
    if start is None or _is_json(text):
        return None
    *_, last = re.finditer(_TAG, text[start:])
    if last["closing"]:
        return start if start + last.end() == len(text) else None
    # The call was never closed, or its format has no closing tag.
    return start if start == 0 or text[start - 1] == "\n" or text.endswith(("}", "]", ">")) else None


def _is_json(text: str) -> bool:
    """An answer to an output schema may quote markup in its strings."""
    try:
        codec.decode(msgspec.json.Decoder(), text.encode(errors="replace"))
    except (msgspec.DecodeError, RecursionError):
        return False
    return True
