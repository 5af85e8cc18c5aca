"""Finds a remark such as "rest unchanged" that a model has written in place of a file's real text.

Honest comments use the same words, so a remark counts only where text has also gone missing.
"""

import re
from collections import Counter
from typing import Literal, NamedTuple

MAX_REMARK_CHARACTERS = 160
FEWEST_LOST_LINES = 2

# The words of such remarks, by the part that they play.
_VOCABULARY = {
    "state": "unchanged|unmodified|untouched|omitted|elided|truncated|snip(?:ped)?|same|as before|as[ -]is|as above"
    "|not (?:shown|changed|modified)|no changes?|(?:go|goes) here|keep|kept|brevity"
    "|不[变變动]|未[变變改]动?|未修改|没有?变化?|无需(?:修改|改动)|不[做作]?(?:修改|改动)|省略|略|同上|同前|照旧|原样|保留|相同",
    "rest": "rest|remainder|remaining|existing|original|everything else"
    "|其[余餘]|剩[余餘下]|余下|原有|现有|已有|原来|原",
    "other": "others?|previous|earlier|more|其[他它]|以[下上]|[前后]面|后续|之前|此处|这里|中间",
    "text": "code|files?|functions?|methods?|class(?:es)?|implementations?|imports?|contents?|tests?|lines?|logic"
    "|documents?|sections?|config(?:uration)?|styles?|routes?|components?|module|script|body|text|entries|definitions"
    "|代[码碼]|程式碼|[内內]容|部分|函[数數]|方法|逻辑|实现|配置|文件|文档|样式|测试|导入|章节|类|行",
    "filler": r"the|of|an?|all|and|is|are|as|in|to|for|from|through|this|these|your|here|below|above|stays?|remains?"
    r"|left|exactly|rem|\w*[\d_]\w*|保持|[的和与都均个也]",
}
_KNOWN_WORD = "|".join(f"(?P<{part}>{words})" for part, words in _VOCABULARY.items())
_WORDS = re.compile(rf"(?a)(?:{_KNOWN_WORD})(?:(?<![a-z])|(?!\w))|(?P<free>[a-z]+|[\u4e00-\u9fff])")
_TRAILING_COMMENT = re.compile(r"\W*+\w.*?(?<![\w#/-])((?:#|//|/\*|<!--|--(?!>)|\(\*|;;|%).*)")
_ELLIPSIS = r"(?:\.{3}|…|。{3})"


class Elision(NamedTuple):
    remark: str
    lost_lines: int


def has_remark(text: str) -> bool:
    """A look at a call's own text, which spares most edits a comparison of the whole file."""
    return any(map(_strength, set(_lines(text))))


def find_elision(old: str, new: str) -> Elision | None:
    before, after = _lines(old), _lines(new)
    had, has = Counter(before), Counter(after)
    if (lost := had - has).total() < FEWEST_LOST_LINES:
        return None
    remarks = {line: strength for line in has - had if (strength := _strength(line))}
    landmarks = {line for line, count in has.items() if count == had[line] == 1}
    replaced = _stretches(before, landmarks)
    for landmark, written in _stretches(after, landmarks).items():
        gone = ((replaced[landmark] - written) & lost).total()
        added = sum(count for line, count in (written - replaced[landmark]).items() if line not in remarks)
        for line in written:
            # Words that could be an honest comment count only if nothing else took the lines' place.
            if line in remarks and gone - (added if remarks[line] == "possible" else 0) >= FEWEST_LOST_LINES:
                return Elision(line, gone)
    return None


def _lines(text: str) -> list[str]:
    return [stripped for line in text.splitlines() if (stripped := line.strip())]


def _stretches(lines: list[str], landmarks: set[str]) -> dict[str, Counter[str]]:
    """The other lines, by the landmark that they follow."""
    current: Counter[str] = Counter()
    stretches = {"": current}
    for line in lines:
        if line in landmarks:
            current = stretches[line] = Counter()
        else:
            current[line] += 1
    return stretches


def _strength(line: str) -> Literal["certain", "possible"] | None:
    if len(line) > MAX_REMARK_CHARACTERS:
        return None
    comment = _TRAILING_COMMENT.fullmatch(line)
    remark = (comment[1] if comment else line).lower()
    parts = Counter(word.lastgroup for word in _WORDS.finditer(remark))
    # Three dots alone are code in Python and YAML.
    dotted = re.match(rf"\W*{_ELLIPSIS}(?![a-z_])", remark) and remark != "..."
    if not parts:
        return "possible" if dotted and re.search(r"[#/*%;-]", remark) else None
    is_sentence = parts["state"] and parts.total() > 2 and not re.search(r"[=(\[{]", remark)
    if not (is_sentence or re.match(r"[^\w\"`]|rem ", remark)):
        return None
    state, rest, other, text, free = (parts[part] for part in ("state", "rest", "other", "text", "free"))
    if dotted and (state or rest or (other and text)) and free <= 8:
        return "certain"
    if state and (rest or other) and text and free <= 4:
        return "certain" if free < 2 else "possible"
    if not free and (state or (rest and text) or (other and text and re.search(_ELLIPSIS, remark))):
        return "possible"
    return None
