"""What a person is asked to accept reads as what it is, and ordinary writing raises no warning."""

import json

import pytest

from yuuki_runtime.system.text import revealed, without_crlf

ORDINARY = [
    "❤\ufe0f ☺\ufe0e 👨\u200d👩\u200d👧 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 1\ufe0f\u20e3 #\ufe0f\u20e3 🇨🇳 🫨",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    "\u3000\u3000“你好，世界。”\u3000第一章\u30001",
    "می\u200cخواهم API\u200cها",
    "क्\u200dष क्\u200cष हिन्दी",
    "cafe\u0301\tnaïve",
]
# Each with the way that it is shown.
HIDDEN = {
    "a\u3164b\ufe0fc\U000e0100": r"a\u3164b\ufe0fc\U000e0100",
    "\u115f\uffa0\u034f\u17b4\u180b\u2800\xad\ufeff": r"\u115f\uffa0\u034f\u17b4\u180b\u2800\xad\ufeff",
    "a\u200db\u200cc\u202e\u200f\x1b\r\n": r"a\u200db\u200cc\u202e\u200f\x1b\r" + "\n",
    "1\ufe0f 删\ufe0f\u200d除\U000e0100": r"1\ufe0f 删\ufe0f\u200d除\U000e0100",
    "❤\ufe0f\ufe0f😀\U000e0101😀\u200d": "❤\ufe0f" + r"\ufe0f😀\U000e0101😀\u200d",
    "🏴\U000e0072\U000e006d\U000e007f": r"🏴\U000e0072\U000e006d\U000e007f",
    "می\u200c\u200cخ": r"می\u200c\u200cخ",
    "rm\u3000a\xa0b 好\u3000#; c\u2028": r"rm\u3000a\xa0b 好\u3000#; c\u2028",
    "\ue000\u0378\ud800": r"\ue000\u0378\ud800",
}


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_writing_is_left_as_it_is(text):
    assert revealed(text) == text


@pytest.mark.parametrize(("text", "shown"), HIDDEN.items(), ids=map(ascii, HIDDEN))
def test_what_cannot_be_seen_is_spelled_out(text, shown):
    assert revealed(text) == shown


def test_only_line_endings_that_differ_are_shown():
    uniform = "--- a\n+++ a\n@@ -1,2 +1,2 @@\n a\r\n-b\r\n+c\n\\ No newline at end of file\n"
    converted = "--- b\n+++ b\n@@ -1,1 +1,1 @@\n-a\n+a\r\n"
    assert without_crlf(uniform + converted) == uniform.replace("\r", "") + converted


def test_yuuki_run_spells_them_out_and_leaves_emoji_and_a_crlf_file_alone(cli, model, workspace):
    (workspace / "dos.txt").write_bytes(b"one\r\ntwo\r\n")
    model.calls("shell", command="touch a\u3164b\ufe0fc\U000e0100 \\\r\ntouch d")
    model.calls("read_file", path="dos.txt")
    model.calls("edit_file", path="dos.txt", old_text="two", new_text=" ".join(ORDINARY)).says("Done.")
    terminal = cli.on_terminal("run", "Go")
    terminal.expect("Allow?")
    first = terminal.output
    assert r"touch a\u3164b\ufe0fc\U000e0100 \\r" in first
    assert not set("\u3164\ufe0f\U000e0100") & set(first)
    terminal.type("n\n")
    terminal.expect("+" + " ".join(ORDINARY))
    terminal.expect("Allow?")
    assert "\\" not in terminal.output.partition("--- ")[2]
    terminal.type("n\n")
    assert terminal.wait() == 0


def test_yuuki_trust_spells_them_out(cli, workspace):
    servers = {"tool": {"command": "echo", "args": ["a\u3164b\ufe0f", "❤\ufe0f"]}}
    (workspace / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    listed = cli("trust", "list").stdout
    assert r"a\u3164b\ufe0f" in listed and "❤\ufe0f" in listed
