"""Finds a remark such as "rest unchanged" that a model has written in place of a file's real text.

Honest comments use the same words, so a remark counts only where text has also gone missing.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

MAX_REMARK_CHARACTERS = 160
FEWEST_LOST_LINES = 2

# The words of such remarks, by the part that they play.
_VOCABULARY = {
    "state": "unchanged|unmodified|untouched|omitted|elided|truncated|snip(?:ped)?|same|as before|as[ -]is|as above"
    "|not (?:shown|changed|modified)|no changes?|(?:go|goes) here|keep|kept|brevity"
    "|intact|identical|as it was|not touched|(?:没有?|[无無未])[做作]?(?:改动|修改|变动|变化|更改|改变)|不用[改动]|一样"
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
_DEFINITION = re.compile(
    r"(?:\w+(?:\(\w+\))? )*?(?:def|class|function\*?|func|fun|fn|sub|struct|enum|interface|trait|impl|type)"
    r" (?:\([^)]*\) |self\.)?([\w$]+)"
    r"|(?:\w+ )*([\w$]+) ?[=:] ?(?:async )?(?:function\b|.*=>|[\[({]$)"
    r"|(?!(?:if|for|while|switch|catch|else|return|with)\b)(?:[\w<>\[\]*&:]+ )*\*?([\w$]+) ?\(.*\)[^;=]*\{$"
)
# What else a remark may say about a definition that it names.
_ABOUT_A_NAME = re.compile(
    r"\b(?:def|func|fn|definition|helper|was|were|has|it)\b|定[义義]|函式|類|[维維]持|[这该此及跟]"
)
_STUB = re.compile(r"pass|\W*")
_ELLIPSIS = r"(?:\.{3}|…|。{3})"


class Elision(NamedTuple):
    remark: str
    lost_lines: int


def has_remark(text: str) -> bool:
    """A look at a call's own text, which spares most edits a comparison of the whole file."""
    return any(_strength(line) or _claim(line) for line in set(_lines(text)))


def find_elision(old: str, new: str) -> Elision | None:
    before, after = _lines(old), _lines(new)
    had, has = Counter(before), Counter(after)
    if not (lost := had - has):
        return None
    fresh = has - had
    remarks = {line: strength for line in fresh if (strength := _strength(line))}
    claims = {line: claim for line in fresh if (claim := _claim(line))}
    # A definition that was only changed, moved or imported has not gone.
    bound = _bound_in(line for line in fresh if line not in claims) if claims else set()
    landmarks = {line for line, count in has.items() if count == had[line] == 1}
    replaced = _stretches(before, landmarks)
    for landmark, written in _stretches(after, landmarks).items():
        missing = (replaced[landmark] - written) & lost
        gone = missing.total()
        added = sum(count for line, count in (written - replaced[landmark]).items() if line not in remarks)
        for line in written:
            # Words that could be an honest comment count only if nothing else took the lines' place.
            if line in remarks and gone - (added if remarks[line] == "possible" else 0) >= FEWEST_LOST_LINES:
                return Elision(line, gone)
        if gone and (here := [line for line in written if line in claims]):
            names = _defined_in(missing) - bound
            if gone >= FEWEST_LOST_LINES and all(line in claims or _STUB.fullmatch(line) for line in written):
                # The heading is left, without its body.
                names |= _defined_in([landmark])
            if remark := next((line for line in here if _is_only_about(names, claims[line])), None):
                return Elision(remark, gone)
    return None


def _defined_in(lines: Iterable[str]) -> set[str]:
    found = (_DEFINITION.match(line[:MAX_REMARK_CHARACTERS]) for line in lines)
    return {"".join(match.groups("")).lower() for match in found if match}


def _bound_in(lines: Iterable[str]) -> set[str]:
    names: set[str] = set()
    for line in lines:
        is_import = re.search(r"\b(?:import|require|use|using)\b", line)
        pattern = r"[\w$]+" if is_import else r"(?<![\w$])[\w$]+(?= ?=[^=]|,$)"
        names |= {*re.findall(pattern, line.lower()), *_defined_in([line])}
    return names


def _comment_of(line: str) -> str:
    comment = _TRAILING_COMMENT.fullmatch(line)
    return (comment[1] if comment else line).lower()


def _claim(line: str) -> str | None:
    """A comment that calls something unchanged, whatever that is."""
    if len(line) > MAX_REMARK_CHARACTERS or not re.match(r"[^\w\"'`]|\"{3}|'{3}|rem ", remark := _comment_of(line)):
        return None
    return remark if any(word.lastgroup == "state" for word in _WORDS.finditer(remark)) else None


def _is_only_about(names: set[str], claim: str) -> bool:
    """Whether it says of one of these that it is unchanged, and nothing more."""
    named = sorted((name for name in names if name in claim), key=len, reverse=True)
    if not named:
        return False
    rest, count = re.subn(rf"(?a)(?<!\w)(?:{'|'.join(map(re.escape, named))})(?!\w)(?:\([^)]*\))?", " ", claim)
    rest = _ABOUT_A_NAME.sub(" ", rest)
    return bool(count) and not any(word.lastgroup == "free" for word in _WORDS.finditer(rest))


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
    remark = _comment_of(line)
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
