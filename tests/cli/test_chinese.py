"""The real commands in a Chinese locale. No English is left for the person, and no Chinese reaches the model."""

import re
from pathlib import Path

import pytest
from rich.cells import cell_len

from tests.support import steps
from yuuki_runtime.cli import daemon
from yuuki_runtime.cli.overview import SUBCOMMANDS

CHINESE = re.compile("[\u4e00-\u9fff]")
# What is typed, and names: code in backticks or quotes, a command of ours with its arguments, and a path.
VERBATIM = re.compile(r"`[^`\n]*`|'[^'\n]*'|(?:ssh \S+ )?\byuuki(?: [ -~]*)?|\S*/\S*|JSON Schema")
WORDS_IN_A_ROW = re.compile(r"(?<![\w-])[A-Za-z][a-z]+,? [a-z]{2,}\b(?![.-]\w)")
ACTIONS = {
    "sessions": "list search show rename set fork rewind diff export import compact delete prune resolve",
    "key": "set list delete",
    "policy": "check grants revoke",
    "auth": "login refresh logout",
    "mcp": "add list remove login logout",
    "daemon": " ".join(daemon.ACTIONS),
}
COMMANDS = [*SUBCOMMANDS, *(f"{name} {action}" for name, actions in ACTIONS.items() for action in actions.split())]


@pytest.fixture(autouse=True)
def chinese_locale(home):
    home.env["LANG"] = "zh_CN.UTF-8"


def assert_chinese(text, *given):
    """`given` is what the test itself put in, such as a command or a provider's words."""
    assert CHINESE.search(text), text
    rest = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)
    for each in given:
        assert each in rest
        rest = rest.replace(each, "…")
    assert not WORDS_IN_A_ROW.findall(VERBATIM.sub("…", rest.replace("yuuki: ", ""))), text


def columns(line):
    """Where each cell of a table's row begins and ends on the screen."""
    return [(cell_len(line[: x.start()]), cell_len(line[: x.end()])) for x in re.finditer(r"\S+(?: \S+)*", line)]


def test_an_english_sentence_among_chinese_is_noticed():
    with pytest.raises(AssertionError):
        assert_chinese("已删除。\nyuuki: No sessions.")


@pytest.mark.parametrize("command", ["", "--mode ask", *COMMANDS])
def test_help(cli, command):
    finished = cli(*command.split(), "--help", env={"COLUMNS": "60"})
    assert finished.code == 0 and finished.stdout.startswith("用法： yuuki")
    rest = finished.stdout.partition("\n\n")[2]
    # A command in backticks may be wrapped.
    assert_chinese(re.sub(r"\n {8,}|\n(?=\S)", " ", rest))
    if command not in ("", "connect", "daemon"):
        assert max(cell_len(line) for line in rest.splitlines() if CHINESE.search(line)) <= 60


@pytest.mark.parametrize(
    "arguments",
    [
        "nonsense",
        "run --mode fast x",
        "run --max-rounds 0 x",
        "run --resume a --continue x",
        "run --model",
        "run --model nowhere/x 你好",
        "run --continue 你好",
        "sessions show",
        "trust list --yes",
        "usage --loud",
        "web --port high",
        "key set",
        "mcp remove absent",
        "daemon status",
    ],
)
def test_mistakes(cli, arguments):
    finished = cli(*arguments.split())
    assert finished.code in (2, 3)
    said = finished.stderr.replace("yuuki：", "").splitlines()[0 if arguments == "nonsense" else -1]
    assert_chinese(re.sub(r"^yuuki [a-z ]+：|(?:[a-z-]+, )+[a-z-]+", "", said))


def test_a_key_given_as_an_argument_is_not_echoed(cli):
    finished = cli("key", "set", "deepseek", "sk-made-up")
    assert finished.code == 2 and "sk-made-up" not in finished.stderr
    assert "缺少" in cli("key", "set").stderr


@pytest.mark.parametrize("chosen", ["mock/scripted", "deepseek/deepseek-flash", "nowhere"])
def test_doctor(cli, home, chosen):
    home.set(model=chosen)
    lines = cli("doctor").stdout.splitlines()
    assert_chinese("\n".join(line for line in lines if "bwrap" not in line))
    assert {tuple(start for start, _ in columns(line)[:3]) for line in lines if line[0] != " "} == {(0, 9, 19)}


def test_the_setting_beats_the_locale(cli, home):
    home.set(language="zh")
    assert_chinese(cli("sessions", env={"LANG": "C"}).stderr)
    home.set(language="en")
    assert cli("sessions").stderr == "No sessions.\n"


@pytest.mark.parametrize("answer", ["y", "是", "ｙ"])
def test_an_approval_is_asked_in_chinese_and_a_refusal_reaches_the_model_in_english(cli, model, workspace, answer):
    model.calls("shell", command="touch made").calls("write_file", path="note.md", content="内容\n").says("好了。")
    terminal = cli.on_terminal("run", "开始")
    for typed in answer, "否":
        terminal.expect("允许吗？")
        terminal.type(typed + "\n")
    assert terminal.wait() == 0
    assert [path.name for path in workspace.iterdir()] == ["made"]
    assert "它会运行 `touch`，可能修改文件。" in terminal.output and "它会修改 note.md。" in terminal.output
    assert_chinese(terminal.output, "touch made")
    assert not CHINESE.search(model.last.results[-1])


def test_a_denied_call_says_why_to_each_reader(cli, home, model):
    model.calls("write_file", path="note.md", content="").says("没有写。")
    call = cli("run", "开始", "--mode", "plan", "--json").view.only("tool", status="denied")
    assert_chinese(call["ending"])
    assert call["output"] == model.last.results[-1] and not CHINESE.search(call["output"])
    model.calls("write_file", path="note.md", content="").says("没有写。")
    assert call["ending"] in cli("run", "开始", "--mode", "plan").stderr


def test_a_call_that_nobody_can_approve(cli, model):
    model.calls("write_file", path=".env", content="").says("没有写。")
    finished = cli("run", "开始")
    assert finished.code == 4
    assert_chinese(finished.stderr)
    assert not CHINESE.search(model.last.results[-1])


@pytest.mark.parametrize(
    ("status", "words", "remedy"),
    [(401, "Bad key", "密钥"), (402, "Insufficient Balance", "充值"), (404, "Model Not Exist", "模型名称")],
)
def test_a_providers_error_has_its_remedy_and_keeps_its_own_words(cli, model, status, words, remedy):
    model.fails(status, words)
    finished = cli("run", "你好")
    assert finished.code == 1 and remedy in finished.stderr
    assert_chinese(finished.stderr, words)


def test_tables_line_up_and_json_stays_as_it_is(cli, model, workspace):
    (folder := workspace / "季度报告").mkdir()
    model.responds(steps.text("好。"), steps.finish(usage=steps.USAGE))
    assert cli("run", "你好", "--workspace", str(folder)).code == 0
    table = cli("usage", "--by", "workspace").stdout.partition("\n\n")[0]
    assert_chinese(table)
    assert len({tuple(end for _, end in columns(line)[1:]) for line in table.splitlines()}) == 1

    assert_chinese(cli("policy", "check", "rm x").stdout, "rm x")
    for arguments in ("policy", "check", "rm x"), ("usage",), ("sessions", "list"), ("key", "list"):
        assert cli(*arguments, "--json").stdout == cli(*arguments, "--json", env={"LANG": "C.UTF-8"}).stdout


def test_a_rewind(cli, model, workspace):
    model.calls("write_file", path="note.md", content="内容\n").says("好了。")
    session_id = cli("run", "开始", "--mode", "auto", "--json").view.only("run")["sessionId"]
    assert_chinese(cli("sessions", "rewind", session_id).stdout)
    assert not (workspace / "note.md").exists()


def test_a_recording_replays_in_the_other_language(cli, model):
    model.calls("write_file", path=".env", content="").fails(402, "Insufficient Balance")
    assert cli("run", "开始", "--record", "day.jsonl").code == 1
    for locale in "zh_CN.UTF-8", "C.UTF-8":
        assert (finished := cli("replay", "day.jsonl", env={"LANG": locale})).code == 0, finished.stdout


def test_broken_and_untrusted_servers_are_reported(cli, home, model, workspace):
    home.set(mcp_servers={"notes": {"command": "no-such-program"}})
    (workspace / ".mcp.json").write_text('{"mcpServers": {"docs": {"command": "true"}, "odd": 1}}')
    model.says("好。")
    finished = cli("run", "你好")
    assert "no-such-program" in finished.stderr and "'docs'" in finished.stderr and "'odd'" in finished.stderr
    assert_chinese(finished.stderr)
    assert_chinese(cli("mcp", "list").stdout)


def test_a_stopped_call_has_one_label(cli, model):
    model.calls("write_file", path="note.md", content="内容\n")
    terminal = cli.on_terminal("run", "开始")
    terminal.expect("允许吗？")
    terminal.type("\x03")
    assert terminal.wait() == 130
    assert re.search("\n  未运行：[^：]+\n", terminal.output), terminal.output


def test_counts_read_as_chinese(cli, home, model):
    model.calls("write_file", path="note.md", content="内容\n").says("好了。")
    assert "1 个文件，+1 -0" in cli("run", "开始", "--mode", "auto").stderr
    assert "1 个已生效" in cli("doctor").stdout
    assert "未找到设置文件" in cli("doctor", env={"YUUKI_HOME": str(home.user / "empty")}).stdout


def test_no_command_joins_a_list_with_english_punctuation():
    sources = Path(daemon.__file__).parent.parent.rglob("*.py")
    assert not [path.name for path in sources if re.search(r"""["'][,;] ["']\.join""", path.read_text())]
