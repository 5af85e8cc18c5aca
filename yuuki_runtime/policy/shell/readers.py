"""The programs that only read, and the options with which that stays true on both GNU and BSD systems."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from yuuki_runtime.policy.shell import languages
from yuuki_runtime.policy.shell.expansion import Matched, Output, Unknown
from yuuki_runtime.policy.shell.options import Reads, UnprovenError, parse_options


class Plain(NamedTuple):
    """`operands` says what they are to the program. With `most`, a further one is a file to write or a setting."""

    operands: Literal["contents", "names", "folders", "text"]
    short: str
    long: str = ""
    most: int | None = None


_SUMS = Plain("contents", "bt", "tag")
_PLAIN = {
    "cat": Plain("contents", "AbeEnstTuv", "number number-nonblank show-all show-ends squeeze-blank"),
    "head": Plain("contents", "#qvn:c:", "lines= bytes= quiet verbose"),
    "tail": Plain("contents", "#qvrfFn:c:", "lines= bytes= quiet verbose follow"),
    "wc": Plain("contents", "clmwL", "bytes chars lines words max-line-length"),
    "nl": Plain("contents", "pb:n:s:v:w:"),
    "tac": Plain("contents", ""),
    "rev": Plain("contents", ""),
    "cut": Plain("contents", "nsb:c:d:f:", "delimiter= fields= characters= complement output-delimiter="),
    "paste": Plain("contents", "sd:"),
    "comm": Plain("contents", "123i"),
    "join": Plain("contents", "i1:2:a:e:j:t:v:"),
    "cmp": Plain("contents", "bls", "silent quiet"),
    "column": Plain("contents", "txc:s:"),
    "fold": Plain("contents", "bsw:"),
    "expand": Plain("contents", "t:"),
    "sort": Plain("contents", "bcdfghiMnrRsuVzk:t:", "reverse unique numeric-sort version-sort key= field-separator="),
    "uniq": Plain("contents", "cdiuf:s:", "count repeated unique ignore-case", most=1),
    "od": Plain("contents", "abcdovxA:j:N:t:"),
    "hexdump": Plain("contents", "bcCdovxn:s:"),
    "xxd": Plain("contents", "c:g:l:s:", most=1),
    "base64": Plain("contents", "dw:", "decode"),
    "file": Plain("contents", "bihL", "brief mime mime-type mime-encoding"),
    "diff": Plain("contents", "abBciqsuwyNpU:W:", "brief color unified side-by-side ignore-all-space"),
    "shasum": Plain("contents", "ba:"),
    **dict.fromkeys(("md5sum", "sha1sum", "sha256sum", "sha512sum", "cksum"), _SUMS),
    "ls": Plain(
        "folders",
        "1aAbBcCdfFgGhiklmnopqQrRsStuUvxX",
        "all almost-all color classify directory full-time group-directories-first human-readable recursive reverse "
        "sort= time-style= ignore= hide=",
    ),
    "tree": Plain("folders", "adfFhipsCDL:I:P:", "dirsfirst gitignore noreport prune du charset= filelimit="),
    "du": Plain("folders", "abchkmsxd:", "max-depth= exclude= apparent-size summarize human-readable"),
    "stat": Plain("names", "fLtxc:", "format= printf="),
    "realpath": Plain("names", "emqs"),
    "readlink": Plain("names", "efmn"),
    "df": Plain("text", "hHiklmPT"),
    "basename": Plain("text", "as:"),
    "dirname": Plain("text", ""),
    "tr": Plain("text", "cCds"),
    "seq": Plain("text", "ws:f:"),
    "sleep": Plain("text", ""),
    "which": Plain("text", "a"),
    "type": Plain("text", "aptP"),
    "id": Plain("text", "gGnru"),
    "pwd": Plain("text", "LP"),
    "uname": Plain("text", "amnoprsv"),
    "hostname": Plain("text", "s", most=0),
    "free": Plain("text", "bghkm"),
    **dict.fromkeys(("whoami", "nproc", "uptime", "arch", "groups"), Plain("text", "", most=0)),
}
CONTENT_READERS = {program for program, spec in _PLAIN.items() if spec.operands == "contents"}
# Others, like cargo, go and yarn, first run a toolchain that the project names.
_TELL_VERSION = {"python", "python3", "node", "uv", "ruby", "perl", "gcc", "clang", "make", "cmake", "bash", "git"}
_SHORT_VERSION = {
    **dict.fromkeys(("python", "python3", "uv"), "-V"),
    **dict.fromkeys(("node", "ruby", "perl", "make", "gcc", "clang"), "-v"),
}
# No file on the PATH can stand in for these.
BUILTINS = {"echo", "printf", "test", "[", "[[", "true", "false", ":", "pwd", "type", "command", "cd", "set", "exit"}


def _plain(program: str, arguments: Sequence[str]) -> Reads:
    spec = _PLAIN[program]
    parsed = parse_options(program, arguments, spec.short, spec.long)
    operands = parsed.operands + parsed.late
    if spec.most is not None and len(operands) > spec.most:
        raise UnprovenError(f"`{program}` changes what its last operand names")
    if spec.operands == "contents":
        return Reads(contents=operands)
    if spec.operands == "text":
        return Reads()
    return Reads(names=operands or ["."] * (spec.operands == "folders"))


def _grep(program: str, arguments: Sequence[str]) -> Reads:
    # -R is missing because it follows links out of the workspace.
    long = """color colour count extended-regexp fixed-strings perl-regexp ignore-case invert-match line-number quiet
        files-with-matches files-without-match only-matching recursive word-regexp with-filename no-filename text null
        line-buffered no-messages binary-files= include= exclude= exclude-dir= max-count= regexp= file= after-context=
        before-context="""
    parsed = parse_options(program, arguments, "#abcEFGhHiIlLnoPqrsvwxzA:B:C:e:f:m:", long)
    files = languages.after_program(parsed.operands, given=parsed.has("-e", "-f", "--regexp", "--file"))
    recursive = parsed.has("-r", "--recursive")
    return Reads((files or ["."] * recursive) + parsed.values("-f", "--file"), recursive=recursive)


def _ripgrep(program: str, arguments: Sequence[str], piped: bool) -> Reads:
    long = """files files-with-matches files-without-match count count-matches hidden no-ignore no-ignore-vcs json stats
        line-number no-line-number heading no-heading ignore-case smart-case case-sensitive fixed-strings word-regexp
        invert-match only-matching multiline multiline-dotall pcre2 vimgrep column no-messages with-filename trim quiet
        no-filename color= glob= iglob= type= type-not= max-count= max-depth= max-columns= context= after-context=
        before-context= regexp= replace= sort="""
    parsed = parse_options(program, arguments, "0acFHiIlnNoPqsSuUvwxA:B:C:d:e:g:m:M:r:t:T:", long)
    if parsed.has("--files"):
        return Reads(names=parsed.operands or ["."])
    files = languages.after_program(parsed.operands, given=parsed.has("-e", "--regexp"))
    return Reads(files or ["."] * (not piped), recursive=True)


def _test(program: str, arguments: Sequence[str]) -> Reads:
    """`-v`, and comparisons of numbers in `[[`, evaluate subscripts, which can run commands."""
    closed = program == "test" or arguments[-1:] == [program.replace("[", "]")]
    match closed and [argument for argument in arguments[: None if program == "test" else -1] if argument != "!"]:
        case [flag, path] if re.fullmatch("-[defhLrswx]", flag) and not isinstance(path, Matched):
            return Reads(names=[path])
        case ["-n" | "-z", _] | [_, "=" | "==" | "!=", _]:
            return Reads()
    raise UnprovenError(f"this `{program}` is not a simple one")


def _date(program: str, arguments: Sequence[str]) -> Reads:
    parsed = parse_options(program, [each for each in arguments if not re.fullmatch("-I[a-z]*", each)], "uR", "utc")
    if not all(operand.startswith("+") for operand in parsed.operands):
        raise UnprovenError("`date` with an operand sets the clock")
    return Reads()


def _shaped(shape: str) -> Callable[[str, Sequence[str]], Reads]:
    def check(program: str, arguments: Sequence[str]) -> Reads:
        if not re.fullmatch(shape, " ".join(arguments)):
            raise UnprovenError(f"`{program}` is not known to be harmless with these arguments")
        return Reads()

    return check


_SPECIAL: dict[str, Callable[[str, Sequence[str]], Reads]] = {
    **dict.fromkeys(("grep", "egrep", "fgrep"), _grep),
    **dict.fromkeys(("test", "[", "[["), _test),
    **dict.fromkeys(("awk", "gawk", "mawk"), languages.awk),
    "sed": languages.sed,
    "jq": languages.jq,
    "find": languages.find,
    "date": _date,
    "command": _shaped(r"-[vV]( [\w.+-]+)+"),
    "set": _shaped(r"(-[eux]+ ?)*(-[eux]*o pipefail)?(?<=.)"),
    "exit": _shaped(r"\d*"),
}


def require_known(program: str, arguments: Sequence[str]) -> None:
    for argument in arguments:
        if isinstance(argument, Unknown):
            raise UnprovenError(f"an argument of `{program}` is known only when it runs")
        if isinstance(argument, Matched) and argument.startswith("-"):
            raise UnprovenError(f"a glob gives `{argument}`, which `{program}` would take for an option")


def reads_of(program: str, arguments: Sequence[str], *, piped: bool) -> Reads:
    """Raises `UnprovenError` unless the command only reads."""
    if program in ("echo", "printf", "true", "false", ":"):
        if program == "printf":
            require_known(program, arguments[:1])
            # Both `-v` and `%n` assign to a variable.
            if not arguments or isinstance(arguments[0], Matched) or re.search(r"^-|%[^%a-gikm-su-y]*n", arguments[0]):
                raise UnprovenError("this `printf` may set a variable")
        if any(isinstance(argument, Unknown) and not isinstance(argument, Output) for argument in arguments):
            raise UnprovenError("it prints a variable, which may hold a secret")
        return Reads(names=[argument for argument in arguments if isinstance(argument, Matched)])
    known = program in _PLAIN or program in _SPECIAL or program == "rg"
    if list(arguments) in (["--version"], [_SHORT_VERSION.get(program)]) and (known or program in _TELL_VERSION):
        return Reads()
    if not known:
        raise UnprovenError(f"`{program}` is not known to be read-only")
    require_known(program, arguments)
    return _ripgrep(program, arguments, piped) if program == "rg" else _SPECIAL.get(program, _plain)(program, arguments)
