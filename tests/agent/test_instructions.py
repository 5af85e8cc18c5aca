"""Instruction files: which are read, what they import, and when deeper ones are given."""

import pytest

from tests.mcp.helpers import call as host_call
from tests.support import steps
from tests.support.git import commit
from yuuki_runtime.config.home import Home
from yuuki_runtime.engine.policy import places_of
from yuuki_runtime.extensions.instructions import findings
from yuuki_runtime.protocol.commands import SessionOptions


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def whole(request):
    return "\n".join(text for role in ("system", "user", "tool") for text in request.contents(role))


def after(host, model, *calls):
    """All that the model has in the request that follows these calls."""
    if calls:
        model.responds(*calls)
    model.says("Done.")
    assert host.run("Go")["status"] == "completed"
    return whole(model.last)


def read(path):
    return steps.call("read_file", path=path)


def notices(host):
    return "\n".join(notice["text"] for notice in host.records("notice", kind="extension"))


@pytest.fixture
def monorepo(workspace):
    commit(workspace, {"AGENTS.md": "Root.", "pkg/AGENTS.md": "<pkg>", "pkg/a.txt": "a\n", "other/b.txt": "b\n"})


def test_every_agents_files_come_from_the_general_to_the_particular(spawn_host, home, model, tmp_path):
    config, repository = tmp_path / "config" / "yuuki", home.user / "work" / "repo"
    files = [
        tmp_path / "codex" / "AGENTS.override.md",
        *(home.user / ".claude" / name for name in ("CLAUDE.md", "rules/style.md")),
        config / "AGENTS.md",
        home.user / "work" / "CLAUDE.md",
        *(repository / name for name in ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/a/b.md")),
        *(repository / name for name in ("CLAUDE.local.md", "app/AGENTS.override.md")),
    ]
    write(tmp_path, {path: f"<{number}>" for number, path in enumerate(files)})
    write(tmp_path, dict.fromkeys(["codex/AGENTS.md", repository / "app/AGENTS.md", "CLAUDE.md"], "<replaced>"))
    write(repository, {".git/HEAD": "", config / "config.toml": home.config.read_text()})
    env = {"CODEX_HOME": str(tmp_path / "codex"), "XDG_CONFIG_HOME": str(config.parent)}
    host = spawn_host(env={**env, "YUUKI_HOME": None})
    host.new_session(workspace=str(repository / "app"))
    text = after(host, model)
    places = [text.index(f"<{number}>") for number in range(len(files))]
    assert places == sorted(places) and "<replaced>" not in text
    apart = spawn_host(env=env)
    apart.new_session(workspace=str(repository))
    assert not any(f"<{number}>" in after(apart, model) for number in (0, 1, 4))


@pytest.mark.parametrize("way", ["link", "import", "copy"])
def test_one_text_under_two_names_is_given_once(host, model, workspace, way):
    write(workspace, {"AGENTS.md": "<once>", "AGENTS.override.md": "", ".claude/CLAUDE.md": "@../CLAUDE.md"})
    if way == "link":
        (workspace / "CLAUDE.md").symlink_to("AGENTS.md")
    else:
        write(workspace, {"CLAUDE.md": "@AGENTS.md" if way == "import" else "<once>"})
    assert after(host, model).count("<once>") == 1 and not notices(host)


def test_what_counts_as_an_import(host, model, workspace):
    taken = ["README", "a.md", "b.md", "c.md", "d e.md", "规范（新）.md", "f.md", "__g__.md", "h.md", "package.json"]
    passed = ["span.md", "fence.md", "indented.md", "comment.md", "example.com", "quoted.md", "in-json.md"]
    write(workspace, {name: f"<{name}>" for name in taken + passed})
    write(workspace, {"package.json": "<package.json> @in-json.md"})
    text = """See @README. 参见@a.md，以及@b.md中的规则、@c.md。
- @d\\ e.md and (@规范（新）.md) and **@f.md#part**, @./__g__.md, @package.json
- Write to me@example.com or @alice about @types/node, `@span.md`, "@quoted.md" and @/components/ui.

```
@fence.md <!-- shown -->
```

    @indented.md

<!-- hidden
@comment.md -->
@h.md
"""
    write(workspace, {"CLAUDE.md": text})
    sent = after(host, model)
    assert [name for name in taken + passed if f"<{name}>" in sent] == taken
    assert "<!-- shown -->" in sent and "<!-- hidden" not in sent and not notices(host)


def test_imports_end_at_a_cycle_and_after_four_hops(host, home, model, workspace):
    write(workspace, {f"docs/{x}.md": f"<hop {x}> @{x + 1}.md @../CLAUDE.md" for x in range(1, 6)})
    write(workspace, {"CLAUDE.md": "@docs/1.md @gone.md @gbk.md", "gbk.md": "规则".encode("gbk")})
    write(home.user, {"mine.md": "<mine>", home.path / "AGENTS.md": "@~/mine.md"})
    text = after(host, model)
    assert [text.count(f"<hop {x}>") for x in range(1, 6)] == [1, 1, 1, 1, 0] and "<mine>" in text
    assert all(why in notices(host) for why in ("4 imports deep", "does not exist", "is not UTF-8"))


@pytest.mark.parametrize("mode", ["ask", "full"])
def test_a_repository_reaches_no_secret_and_nothing_outside(host, home, model, workspace, tmp_path, mode):
    hidden = [".env", ".git/config", "denied.md", "../outside.md", "../rules/r.md", home.user / "notes.md"]
    write(workspace, {"pkg/a.txt": "a"} | dict.fromkeys(hidden, "made-up-secret"))
    imports = [".env", ".git/config", "denied.md", "../outside.md", "~/notes.md", "link.md", f"{tmp_path}/outside.md"]
    write(workspace, {"CLAUDE.local.md": " ".join(f"@{name}" for name in imports), ".claude/x": ""})
    links = {"link.md": ".env", "AGENTS.md": "denied.md", "pkg/CLAUDE.md": "../outside.md", ".claude/rules": "../rules"}
    for name, target in links.items():
        (workspace / name).symlink_to(workspace / target)
    host.new_session(mode=mode, rules={"deny": {"read": ["denied.md"]}})
    assert "made-up-secret" not in after(host, model, read("pkg/a.txt"))
    assert all(name in notices(host) for name in [*(f"@{name}" for name in imports), *links])


@pytest.mark.parametrize(
    "paths",
    [
        '\n  - "lib/*"\n  - "src/**/*.{ts,tsx}"',
        "\n  - lib/*\n  - **/*.{ts,tsx} # why",
        " lib/*, ./src/**/*.{ts,tsx}",
        " [lib/*, *.tsx]",
        ' "lib/*，src/"',
        " “src/[id]/*.tsx”",
        '\n- "**/*"\n- "!*.txt"',
    ],
)
def test_a_rule_with_paths_waits_for_a_file_that_matches(host, model, workspace, paths):
    rule = f"\ufeff---\npaths:{paths}\n---\n<rule> @../../more.md\n".replace("\n", "\r\n")
    write(workspace, {".claude/rules/ts.md": rule, "more.md": "<more>", "a.txt": "a", "src/[id]/a.tsx": "a"})
    assert "<rule>" not in after(host, model, read("a.txt"))
    text = after(host, model, read("src/[id]/a.tsx"), read("src/[id]/a.tsx"))
    assert text.count("<rule>") == text.count("<more>") == 1 and not notices(host)


@pytest.mark.parametrize(
    "call",
    [
        read("pkg/a.txt"),
        steps.call("shell", command="true", cwd="pkg"),
        steps.call("shell", command="cd pkg && true"),
        steps.call("shell", command="cat 'pkg/a.txt'"),
    ],
)
def test_a_folders_file_is_given_once_and_keeps_the_cache(host, model, monorepo, call):
    host.new_session(mode="full")
    assert "<pkg>" not in after(host, model, read("other/b.txt"))
    assert after(host, model, call).count("<pkg>") == after(host, model, call).count("<pkg>") == 1
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.raw.startswith(earlier.raw.removesuffix(b"]}"))
    parts = host.request("session.context", sessionId=host.session_id)["parts"]
    assert any(part["label"].endswith("pkg/AGENTS.md") for part in parts)


@pytest.mark.parametrize(
    "call",
    [
        steps.call("write_file", path="pkg/new/c.txt", content="c\n"),
        steps.call("apply_patch", patch="*** Begin Patch\n*** Add File: pkg/new/c.txt\n+c\n*** End Patch"),
    ],
)
def test_a_write_waits_until_the_model_has_seen_the_instructions(host, model, workspace, monorepo, call):
    host.new_session(mode="full")
    assert "<pkg>" in after(host, model, read("pkg/a.txt"), call)
    assert "Nothing was written yet" in model.last.results[-1] and not (workspace / "pkg/new").exists()
    after(host, model, call)
    assert (workspace / "pkg/new/c.txt").read_text() == "c\n"


def test_it_outlasts_a_restart_a_fork_and_a_summary_and_follows_its_file(host, model, workspace, monorepo):
    after(host, model, read("pkg/a.txt"))
    host.restart()
    host.session_id = host.request("session.fork", sessionId=host.session_id)["sessionId"]
    host.open()
    assert after(host, model).count("<pkg>") == 1 and "no longer holds" not in whole(model.last)
    model.says("A summary.")
    host.ending(host.request("session.compact", sessionId=host.session_id)["runId"])
    assert after(host, model).count("<pkg>") == after(host, model, read("pkg/a.txt")).count("<pkg>") == 1
    write(workspace, {"pkg/AGENTS.md": "<changed>"})
    assert "<changed>" in after(host, model)


def test_it_outlasts_the_stub_of_the_result_that_brought_it(host, home, model, workspace, monorepo):
    home.provider("mock", context_window=40_000)
    for number in range(8):
        write(workspace, {f"pkg/{number}.txt": f"{number} some words here\n" * 700})
        model.responds(read(f"pkg/{number}.txt"), steps.finish(usage={}))
    assert after(host, model).count("<pkg>") == 1 and "To make room" in model.last.results[0]


def test_it_comes_again_after_a_rewind(host, model, monorepo):
    after(host, model)
    after(host, model, read("pkg/a.txt"))
    host.request("session.rewind", sessionId=host.session_id, runId=host.records("run")[-1]["id"])
    assert "<pkg>" not in after(host, model)
    assert after(host, model, read("pkg/a.txt")).count("<pkg>") == 1


def test_a_subagent_has_its_parents_and_finds_its_own(host, model, workspace, monorepo):
    write(workspace, {"other/CLAUDE.md": "<other>"})
    after(host, model, read("pkg/a.txt"))
    model.calls("delegate", tasks=[{"prompt": "Look around"}]).responds(read("other/b.txt")).says("Seen.")
    assert "<other>" not in after(host, model)
    first, second = map(whole, model.requests[-3:-1])
    assert "<pkg>" in first and "<other>" not in first and "<other>" in second


def test_a_page_a_dependency_and_a_broken_file_instruct_nobody(host, model, workspace):
    files = {"docs/agents.md": "<no>", "node_modules/x/AGENTS.md": "<no>", "old/CLAUDE.md": "<no>规则".encode("gbk")}
    beside = [f"{name.rpartition('/')[0]}/a.txt" for name in files]
    write(workspace, files | dict.fromkeys(beside, "a"))
    assert "<no>" not in after(host, model, *map(read, beside))
    assert "old/CLAUDE.md is left out: it is not UTF-8" in notices(host)


def test_cursor_gemini_and_copilot_stand_in_where_there_is_nothing_else(host, model, workspace):
    always = dict.fromkeys(["GEMINI.md", ".cursorrules", ".github/copilot-instructions.md"], "")
    always[".cursor/rules/always.mdc"] = "---\nglobs:\nalwaysApply: true\n---\n"
    later = {
        ".cursor/rules/py.mdc": "---\ndescription:\nglobs: *.pyi,*.py\nalwaysApply: false\n---\n",
        ".github/instructions/py.instructions.md": "---\napplyTo: '**/*.pyi,**/*.py'\n---\n",
    }
    never = {".cursor/rules/asked.mdc": "---\ndescription: Releases\n---\n", ".cursor/rules/manual.mdc": ""}
    files = always | later | never
    write(workspace, {name: f"{front}<{name}>" for name, front in files.items()} | {"src/a.py": "a"})

    def given(*calls):
        text = after(host, model, *calls)
        return [name for name in files if f"<{name}>" in text]

    assert given() == [*always] and "about this: Releases" in whole(model.last)
    assert given(read("src/a.py")) == [*always, *later]
    write(workspace, {"AGENTS.md": "Own."})
    host.new_session()
    assert not given(read("src/a.py"))


def test_a_clone_in_the_workspace_imports_nothing_from_around_it(host, model, workspace):
    write(workspace, {"notes.md": "<private>"})
    (workspace / "clone").mkdir()
    commit(workspace / "clone", {"CLAUDE.md": "<clone> @../notes.md", "a.txt": "a"})
    text = after(host, model, read("clone/a.txt"))
    assert "<clone>" in text and "<private>" not in text and "@../notes.md" in notices(host)


def test_a_pattern_that_is_too_costly_to_match_gives_its_rule(host, model, workspace):
    rules = {"braces": "{a,b}" * 40, "stars": "*a" * 30 + "*[bc]"}
    write(workspace, {f".claude/rules/{name}.md": f"---\npaths: '{x}'\n---\n<{name}>" for name, x in rules.items()})
    write(workspace, {"a" * 200: "a"})
    assert "<braces>" in after(host, model, read("a" * 200))


def test_a_write_that_waited_replays_without_the_instructions(cli, home, model, monorepo, tmp_path):
    home.set(mode="full")
    for _ in range(2):
        model.calls("write_file", path="pkg/c.txt", content="c\n")
    model.says("Done.")
    assert cli("run", "Go", "--record", file := tmp_path / "recording.jsonl").code == 0
    assert "Nothing was written yet" in file.read_text() and "<pkg>" not in file.read_text()
    assert cli("replay", file).code == 0


def test_each_file_has_a_finding(workspace, home, monkeypatch):
    expected = {
        "AGENTS.md": ("Replaced.", "left_out"),
        "AGENTS.override.md": ("Override.", "in_force"),
        "CLAUDE.md": ("@a.md @gone.md", "partly"),
        "a.md": ("Imported.", "in_force"),
        ".claude/rules/always.md": ("Always.", "in_force"),
        ".claude/rules/py.md": ("---\npaths: '*.py'\n---\nPython.", "on_demand"),
        ".claude/rules/lost.md": ("---\npaths: '*.go'\n---\n@gone.md", "partly"),
        ".claude/rules/broken.md": ("---\npaths:\n  a: b\n---\nBroken.", "left_out"),
        ".cursor/rules/a.mdc": ("Cursor.", "left_out"),
        "GEMINI.md": ("Gemini.", "left_out"),
        "pkg/.claude/CLAUDE.md": ("Nested.", "on_demand"),
        "docs/agents.md": ("A page.", "left_out"),
    }
    write(workspace, {name: text for name, (text, _) in expected.items()})
    monkeypatch.setenv("YUUKI_HOME", str(home.path))
    own = Home(home.path, home.path)
    places = places_of(own, str(workspace), "", SessionOptions())
    found = findings(own, places, lambda path: False, [f"{workspace}/{name}" for name in expected])
    assert {x.path: x.state for x in found} == {f"{workspace}/{name}": state for name, (_, state) in expected.items()}
    assert all(x.detail for x in found if x.state in ("partly", "left_out"))


@pytest.mark.parametrize("how", ["command", "snippet", "mention", "attachment", "typed"])
def test_a_file_that_the_user_brings_up_brings_its_instructions(host, model, workspace, monorepo, how):
    commands = {".claude/commands/fix.md": "File: @$1", ".claude/commands/show.md": "!`cat pkg/a.txt`"}
    write(workspace, commands | {".claude/rules/text.md": "---\npaths: pkg/*.txt\n---\n<rule>"})
    host.new_session(mode="full")
    if how == "typed":
        host_call(host, "shell", command="cat pkg/a.txt")
        host.restart()
    model.calls("write_file", path="pkg/c.txt", content="c\n").says("Done.")
    prompt = {"command": "/fix pkg/a.txt", "snippet": "/show", "mention": "看看@pkg/a.txt，再改"}.get(how, "Go")
    host.run(prompt, **({"attachments": [str(workspace / "pkg/a.txt")]} if how == "attachment" else {}))
    assert "<pkg>" in whole(model.requests[0]) and "<rule>" in whole(model.requests[0])
    assert (workspace / "pkg/c.txt").exists()


def test_the_calls_after_a_write_that_waits_do_not_run(cli, home, model, workspace, monorepo, tmp_path):
    write(workspace, {"other/AGENTS.md": "<other>"})
    home.set(mode="full")
    writes = [steps.call("write_file", path=f"{folder}/c.txt", content="c\n") for folder in ("pkg", "other")]
    for _ in range(2):
        model.responds(*writes, steps.call("shell", command="echo x >> count"))
    model.says("Done.")
    assert cli("run", "Go", "--record", file := tmp_path / "recording.jsonl").code == 0
    assert ["was held back" in text for text in model.requests[1].results] == [False, True, True]
    assert (workspace / "count").read_text() == "x\n" and (workspace / "other/c.txt").exists()
    assert cli("replay", file).code == 0


def test_claude_md_excludes_keeps_files_from_the_model(host, model, workspace, monorepo):
    patterns = f'["**/pkg/AGENTS.md", "{workspace}/.claude/rules/theirs/**"]'
    files = {".claude/rules/theirs/a.md": "<theirs>", ".claude/rules/ours.md": "<ours>"}
    write(workspace, files | {".claude/settings.local.json": f'{{"claudeMdExcludes": {patterns}}}'})
    host.new_session()
    told = after(host, model, read("pkg/a.txt"))
    assert "Root." in told and "<ours>" in told and "<theirs>" not in told and "<pkg>" not in told


def test_codexs_fallback_names_count_where_there_is_no_agents_md(host, model, workspace, monorepo):
    names = 'project_doc_fallback_filenames = ["NONE.md", "TEAM.md", "LAST.md"]'
    files = {"TEAM.md": "<root team>", "other/TEAM.md": "<team>", "other/LAST.md": "<last>"}
    write(workspace, files | {".codex/config.toml": names})
    host.new_session()
    told = after(host, model, read("other/b.txt"))
    assert "<team>" in told and "<root team>" not in told and "<last>" not in told
