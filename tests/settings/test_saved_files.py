"""Files as editors and input methods save them give the clean file's result, or name the file and the cause."""

import json
import unicodedata
from pathlib import Path

from tests.hooks.defining import hooks, notices

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
}
NOT_UTF8 = ("gbk", "utf-16", "utf-16-le")


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def sent(host, model, text="Hi"):
    model.says("Hello.")
    assert host.run(text)["status"] == "completed"
    return model.last


def test_settings_are_shown_and_changed_in_the_form_that_they_were_saved_in(host, home):
    for save in SAVED.values():
        put(home.config, save('# 设置\nmode = "auto"\nmax_rounds = 5\n'))
        assert host.request("settings.get")["settings"] == {"mode": "auto", "max_rounds": 5}
        host.request("settings.save", settings={"max_rounds": 7})
        assert home.config.read_bytes() == save('# 设置\nmode = "auto"\nmax_rounds = 7\n')


def test_broken_settings_name_the_cause_and_are_not_overwritten(host, home):
    causes = {
        "mode = “ask”\n".encode(): "Line 1 has U+201C (left double quotation mark)",
        'mode = "ask”\n'.encode(): "U+201D",
        '\nmode\u3000= "ask"\n'.encode(): "Line 2 has U+3000 (ideographic space)",
        '[rules.deny]\nread = ["a"，"b"]\n'.encode(): "fullwidth comma",
        **{'# 中文\nmode = "ask"\n'.encode(name): "Save it as UTF-8" for name in NOT_UTF8},
    }
    for data, cause in causes.items():
        put(home.config, data)
        shown = host.request("settings.get")["error"]
        assert str(home.config) in shown and cause in shown
        assert cause in host.refused("settings.save", settings={"mode": "plan"})["message"]
        assert home.config.read_bytes() == data
    home.config.unlink()
    home.config.symlink_to(home.user / "moved.toml")
    assert "link to something that does not exist" in host.request("settings.get")["error"]


def test_definitions_may_have_comments_trailing_commas_and_keys_in_another_case(host, workspace):
    def listed(content):
        put(workspace / ".mcp.json", content)
        return host.request("trust.list", workspace=str(workspace))

    server = '{"command": "true", "args": ["http://a/*b*/", "文\\",]"]}'
    clean = f'{{"mcpServers": {{\n"s": {server}\n}}}}\n'
    expected = [each["digest"] for each in listed(clean)["definitions"]]
    assert len(expected) == 1
    for content in (
        *(save(f"// 注释\n{clean}") for save in SAVED.values()),
        clean.encode("utf-16"),
        f'{{"//": 1, "//": 2, /* a\n"b */ "mcpServers": {{"s": {server}, // last\n}},}}',
        clean.replace("mcpServers", "mcp_servers").replace("args", "Args"),
    ):
        assert [each["digest"] for each in listed(content)["definitions"]] == expected
    for content, cause in {
        clean.encode("gbk"): "Save it as UTF-8",
        "/* a\nb */" + clean.replace('"s":', '"s"：'): "Line 3 has U+FF1A (fullwidth colon)",
        clean + "/* never closed": "line 4, column 1",
        f'{{"mcpServers": {{"s": {server}}}, "mcpServers": {{}}}}': "'mcpServers' twice",
    }.items():
        (problem,) = listed(content)["problems"]
        assert ".mcp.json" in problem and cause in problem


def test_a_guard_holds_however_its_names_are_typed(host, home, model):
    host.new_session(mode="full")
    refusal = "echo guarded >&2; exit 2"
    for text in (
        json.dumps(hooks("ls", PreToolUse=refusal)),
        json.dumps(hooks("Edit｜ＬＳ", PreToolUse=refusal)),
        json.dumps(hooks("Edit、LS", PreToolUse={"command": refusal, "if": "ls(*)"})),
        json.dumps(hooks("LS", PreToolUse=refusal)).replace('"hooks"', '"Hooks"'),
    ):
        put(home.path / "hooks.json", text)
        model.calls("list_files")
        assert "guarded" in sent(host, model).results[-1], text


def test_instructions_and_memory(host, home, model, workspace):
    for name, save in zip(("Agents.md", "AGENTS.MD", "claude.md"), SAVED.values(), strict=True):
        file = put(workspace / name, save(f"规则\n{name}\n"))
        memory = put(home.path / "MEMORY.md", save(f"记忆\n{name}\n"))
        model.calls("memory", scope="user", old_text=f"记忆\n{name}", new_text="一\n二")
        model.calls("memory", scope="user", new_text="三")
        host.new_session(mode="full")
        system = sent(host, model).contents("system")[0]
        assert f"\n规则\n{name}" in system and f"\n记忆\n{name}" in system
        assert memory.read_bytes() == save("一\n二\n三\n")
        file.unlink()


def test_skills_commands_and_plugins(host, home, model, workspace):
    skills, front = workspace / ".yuuki/skills", "---\ndescription: d\ndisable-model-invocation: {}\n---\nBody"
    put(skills / "colon/skill.md", "---\ndescription：Use when: asked\n---\nBody")
    put(skills / "curly/SKILL.md", front.format("“true”"))
    put(skills / "unclear/SKILL.md", front.format("是"))
    (skills / "moved").symlink_to("nowhere")
    put(workspace / ".yuuki/commands" / unicodedata.normalize("NFD", "Café.md"), "Brew.")
    put(home.path / "plugins/我的 工具/plugin.json", '{"Commands": "more"}')
    put(home.path / "plugins/我的 工具/more/审查.md", "Review.")
    (home.path / "plugins/gone").symlink_to("nowhere")
    request = sent(host, model, "/café")
    system, told = request.contents("system")[0], notices(host, "extension")
    assert request.prompt == "Brew." and "- colon: Use when: asked" in system
    assert "- curly" not in system and "- unclear" not in system and "curly/SKILL.md" not in told
    assert "unclear/SKILL.md needs true or false" in told and "skills/moved" in told and "plugins/gone" in told
    assert sent(host, model, "/我的-工具：审查").prompt == "Review."


def test_recordings(cli, workspace):
    text = (Path(__file__).parents[1] / "replay/note.jsonl").read_text("utf-8")
    assert cli("replay", str(put(workspace / "cr.jsonl", SAVED["cr"](text)))).code == 0
    assert "wide.jsonl is not UTF-8" in cli("replay", str(put(workspace / "wide.jsonl", text.encode("utf-16")))).stderr


def test_the_memory_command_names_a_file_that_is_not_utf8(home, cli):
    (home.path / "MEMORY.md").write_text("用中文回答", encoding="gbk")
    done = cli("memory")
    assert done.code == 2 and "MEMORY.md is not UTF-8" in done.stderr


def test_the_doctor_names_files_that_a_run_could_not_use(home, cli, workspace):
    (home.path / "hooks.json").write_text('{"说明": 1}', encoding="gbk")
    (workspace / "AGENTS.md").write_text("用中文回答", encoding="gbk")
    done = cli("doctor")
    assert done.code == 1 and "AGENTS.md is not UTF-8" in done.stdout and "hooks.json" in done.stdout


def test_a_task_that_is_not_utf8_loses_nothing_or_is_refused(cli, model):
    model.says("Read.")
    assert cli("run", "中".encode("gbk").decode(errors="surrogateescape")).code == 0
    assert model.last.prompt == r"\xd6\xd0"
    done = cli("run", "-", input="中文".encode("utf-16"))
    assert done.code == 2 and "UTF-16" in done.stderr


def test_a_rewind_that_keeps_a_file_says_so_in_its_status(host, model, cli, workspace):
    host.new_session(mode="auto")
    model.calls("write_file", path="w.txt", content="the model's").says("Done.")
    host.run("Write")
    (workspace / "w.txt").write_text("mine")
    assert cli("sessions", "rewind", host.session_id).code == 3
