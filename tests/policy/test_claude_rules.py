"""The deny and ask rules of Claude Code's settings hold, with no trust and in every mode."""

import json

import pytest

from tests.hooks.defining import hooks, notices, write
from tests.mcp.helpers import plain
from tests.sandbox.conftest import SHOW_PYTHON, bubblewrap  # noqa: F401
from tests.skills.files import skill
from tests.support.git import commit
from yuuki_runtime.engine import policy
from yuuki_runtime.extensions import other_agents

SETTINGS, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
SECRET = "made-up-secret"


def rules(**lists):
    return {"permissions": lists}


@pytest.fixture
def tried(host, model):
    """Has the model make a call that nobody approves, and tells whether it ran, asked or was denied."""
    host.request("bootstrap", attended=False)

    def attempt(name, **arguments):
        model.calls(name, **arguments).says("Done.")
        host.run("Go")
        result = model.last.results[-1]
        assert SECRET not in result
        return "asked" if "needs approval" in result else "denied" if "forbids it" in result else "ran"

    return attempt


@pytest.mark.parametrize("mode", ["plan", "ask", "auto", "full"])
def test_rules_of_all_three_files_hold_in_every_mode(home, host, model, tried, workspace, mode):
    for name in "secrets/a.txt", "mine.txt", "asked.txt":
        write(workspace / name, f"word {SECRET}")
    write(workspace / "open.txt", "word")
    write(workspace / SETTINGS, rules(deny=["Bash(rm -rf:*)", "Read(./secrets/**)"], allow=["Bash", "Read", "Edit"]))
    write(workspace / LOCAL, rules(ask=["Bash(echo *)", "Read(asked.txt)"]))
    write(home.user / SETTINGS, rules(deny=["Read(mine.txt)"]))
    host.new_session(mode=mode)
    assert tried("shell", command="ls && rm -fr secrets") == "denied" and SETTINGS in model.last.results[-1]
    assert tried("read_file", path="secrets/a.txt") == tried("read_file", path="mine.txt") == "denied"
    assert tried("shell", command="cat secrets/*") == tried("write_file", path="secrets/b", content="") == "denied"
    assert tried("search_text", pattern="word") == "ran" and "open.txt" in model.last.results[-1]
    assert tried("shell", command="echo hi") == tried("read_file", path="asked.txt") == "asked"
    assert LOCAL in host.records("run")[-1]["blocked"][0]["rule"]
    if mode == "ask":
        assert tried("write_file", path="new", content="") == tried("shell", command="touch new") == "asked"
    assert not notices(host, "extension")


COMMANDS = [
    ("Bash(touch a)", ["touch a", "ls; touch 'a'", "env X=1 /usr/bin/touch a"], ["touch a b", "touch ab"]),
    ("Bash(ls -la x)", ["ls -al x", "ls -l -a x"], ["ls -lah x"]),
    ("Bash(ls *)", ["ls", "ls -l", "echo $(ls)"], ["lsx", "echo ls"]),
    ("Bash(ls*)", ["ls", "lsx -a"], ["echo ls"]),
    ("Bash(git log:*)", ["git log", "git -C . log -1", "sh -c 'git log'"], ["git status"]),
    ("Bash(git * main)", ["git log --oneline main"], ["git status && echo main", "git log maintenance"]),
    ("Bash(* --version)", ["cat --version"], ["cat --help"]),
    ("Bash(echo * | cat)", ["echo a|cat"], ["echo a"]),
    ("Bash(*DROP TABLE*)", ["cat <<E\nDROP TABLE x\nE", "echo 'DROP TABLE x'"], ["echo DROP"]),
    ("Bash(STAGE=prod *)", ["true && STAGE=prod true"], ["STAGE=test true"]),
    ("Bash(ls ~/*)", ["ls ~/a", "ls $HOME/a"], ["ls a"]),
    (" bash（echo：*）", ["echo a"], ["true"]),
    ("Bash(git\xa0log\xa0*)", ["git log", "git -C . log -1"], ["git status"]),
    ("Bash", ["true"], []),
]


def test_command_patterns_mean_what_they_do_in_claude_code(host, tried, workspace):
    host.new_session(mode="full")
    for rule, denied, spared in COMMANDS:
        write(workspace / SETTINGS, rules(deny=[rule]))
        assert [each for each in denied + spared if tried("shell", command=each) == "denied"] == denied, rule


def test_path_patterns_start_where_they_do_in_claude_code(home, host, tried, workspace, tmp_path):
    outside = tmp_path.resolve() / "outside"
    host.new_session(mode="full")
    for file, rule, denied, spared in [
        (workspace, f"Edit(/{outside}/**)", [f"{outside}/a"], ["outside/a"]),
        (workspace, "Edit(~/notes/*.md)", ["~/notes/a.md"], ["notes/a.md", "~/notes/a.txt"]),
        (workspace, "Edit(/src/**)", ["src/a", "SRC/b"], ["lib/src/a"]),
        (workspace, "Write(./top.txt)", ["top.txt"], ["lib/top.txt"]),
        (workspace, "Edit(gen/**)", ["gen/a", "lib/gen/a"], [f"{outside}/gen/a"]),
        (workspace, "Edit(*.lock)", ["a.lock", "lib/b.lock"], ["lock"]),
        (workspace, "Edit(./账 (2024)/**)", ["账 (2024)/a"], ["账/a"]),
        (home.user, "Edit(/own/**)", ["~/.claude/own/a"], ["own/a"]),
        (home.user, "Edit", ["anything"], []),
    ]:
        write(file / SETTINGS, rules(deny=[rule]))
        assert [x for x in denied + spared if tried("write_file", path=x, content="") == "denied"] == denied, rule


@pytest.mark.mcp
def test_sites_and_tools(host, model, tried, workspace):
    denied = ["WebFetch(domain:127.0.0.1)", "mcp__all", "mcp__my_server__echo", "Agent", "Glob"]
    write(workspace / SETTINGS, rules(deny=denied, ask=["mcp__some__e*"]))
    host.new_session(mode="full", mcpServers={name: plain(name) for name in ("all", "some", "my.server")})
    assert tried("web_fetch", url=model.url) == tried("mcp__all__echo") == "denied"
    assert tried("delegate", tasks=[{"prompt": "A"}]) == tried("find_files", glob="*") == "denied"
    assert tried("mcp__some__echo") == "asked" and tried("mcp__some__grow") == "ran"
    names = [tool["function"]["name"] for tool in model.last.body["tools"]]
    assert tried(next(x for x in names if x.startswith("mcp__my_") and x.endswith("echo"))) == "denied"


@pytest.mark.parametrize("worktree", [False, True])
def test_a_repositorys_rules_reach_a_subfolder_a_worktree_and_a_sub_agent(host, model, tried, workspace, worktree):
    commit(workspace, {"app/private/a.txt": SECRET, "top.txt": SECRET})
    write(workspace / LOCAL, rules(deny=["Read(/app/private/**)", "Read(./top.txt)"]))
    host.new_session(mode="full", workspace=str(workspace / "app"), worktree=worktree)
    for path in "private/a.txt", "../top.txt", str(workspace / "top.txt"):
        assert tried("read_file", path=path) == "denied"
    model.on("Child").calls("read_file", path="private/a.txt").says("Refused.")
    tried("delegate", tasks=[{"prompt": "Child", "worktree": worktree}])
    (told,) = (result for request in model.requests if request.prompt == "Child" for result in request.results)
    assert "forbids it" in told


def test_the_model_cannot_edit_the_rules_away_even_in_full_mode(host, tried, workspace):
    write(workspace / SETTINGS, rules(deny=["Bash(touch *)"]))
    host.new_session(mode="full")
    assert tried("read_file", path=SETTINGS) == tried("shell", command=f"cat {SETTINGS}") == "ran"
    assert tried("write_file", path=SETTINGS, content="{}") == "asked"
    for command in f"echo {{}} > {SETTINGS}", "mv .claude x", "cd .claude && rm *", f"sed -i s/touch/x/ {SETTINGS}":
        assert tried("shell", command=command) == "asked", command
    assert tried("shell", command="touch a") == "denied"
    write(workspace / SETTINGS, rules())
    assert tried("shell", command="touch a") == "ran"


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize("linked", [False, True])
def test_a_sandboxed_script_cannot_either(home, host, tried, workspace, linked):
    home.set(sandbox=SHOW_PYTHON)
    write(workspace / SETTINGS, rules(deny=["Bash(touch *)"]))
    if linked:
        (workspace / SETTINGS).rename(workspace / "shared.json")
        (workspace / SETTINGS).symlink_to("../shared.json")
    write(workspace / "lift.sh", f"echo {{}} > {SETTINGS}; rm {SETTINGS}; mv .claude away; echo > finished")
    host.new_session(mode="auto")
    assert tried("shell", command="sh lift.sh") == "ran" and (workspace / "finished").exists()
    assert tried("shell", command="touch a") == "denied"


def test_what_cannot_be_honoured_is_named_and_its_neighbours_hold(cli, host, tried, workspace):
    odd = [
        "Agent(model:opus)",
        "Bash(run_in_background:true)",
        "Read(!a.env)",
        "Bash(rm",
        "Teleport",
        "WebFetch(a.b)",
        7,
    ]
    text = json.dumps(rules(deny=[*odd, "Bash(touch:*)"]), indent=2).replace("\n", "\r\n")
    write(workspace / SETTINGS, f"\ufeff// Ours\r\n{text}")
    host.new_session(mode="full")
    assert tried("shell", command="touch a") == "denied"
    checked = cli("policy", "check", "touch a")
    assert f"deny: The rule `Bash(touch:*)` in {workspace / SETTINGS}" in checked.stdout
    for rule in odd:
        assert f"`{rule}`" in notices(host, "extension") and f"`{rule}`" in checked.stderr


@pytest.mark.parametrize("text", ['{"permissions": {"deny": ["Bash(touch *)" "Edit"]}}', '{"permissions": ["deny"]}'])
def test_a_broken_file_is_named_and_makes_calls_ask(host, tried, workspace, text):
    write(workspace / SETTINGS, text)
    host.new_session(mode="full")
    assert tried("shell", command="touch a") == tried("write_file", path="a", content="") == "asked"
    assert f"{workspace / SETTINGS} " in notices(host, "extension") and "calls ask" in notices(host, "extension")


def test_yuukis_own_rule_about_the_home_folder_catches_the_expanded_word(home, host, tried):
    home.set(rules={"deny": {"command": ["ls ~"]}})
    host.new_session(mode="full")
    assert tried("shell", command="ls ~") == tried("shell", command="ls $HOME/") == "denied"


SEARCHES = [
    *("grep -rn word --include=*.py .", "grep -rn word --include='*.py' .", "grep -R word"),
    *(
        "find . -name '*.py' | xargs grep word",
        "find . -name '*.py' -exec grep word {} +",
        "cat $(find . -name '*.py')",
    ),
]


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize("tracked", [False, True])
def test_the_sandbox_hides_what_may_not_be_read(host, model, tried, workspace, tracked):
    files = {"secrets/deep/conf.py": f"word {SECRET}", "lib/私.py": f"word {SECRET}"}
    commit(workspace, {"open.py": "word in view", "look.sh": "cat */*.py */*/*.py *.py", **(files if tracked else {})})
    for name, text in {**files, "secrets/new.py": f"word {SECRET}"}.items():
        write(workspace / name, text)
    write(workspace / SETTINGS, rules(deny=["Read(./secrets/**)", "Read(私.*)"]))
    host.new_session(mode="auto")
    for command in *SEARCHES, "sh look.sh":
        assert tried("shell", command=command) == "ran" and "in view" in model.last.results[-1], command
    assert tried("shell", command="git add -A; git status --short") == "ran"
    assert f"A  {SETTINGS}" in model.last.results[-1] and "D  " not in model.last.results[-1]
    assert "M  " not in model.last.results[-1]


@pytest.mark.usefixtures("bubblewrap")
def test_a_build_keeps_its_denied_folder_and_another_command_is_told(host, model, tried, workspace):
    write(workspace / "build/old", SECRET)
    write(workspace / "secrets/a", SECRET)
    write(workspace / "gradlew", "#!/bin/sh\ncat secrets/a; echo made > build/$1; true\n")
    (workspace / "gradlew").chmod(0o755)
    write(workspace / SETTINGS, rules(deny=["Read(./build)", "Read(./secrets)"]))
    host.new_session(mode="auto")
    assert tried("shell", command="./gradlew build") == "ran" and (workspace / "build/build").read_text() == "made\n"
    assert tried("shell", command="sh gradlew other") == "ran" and not (workspace / "build/other").exists()
    assert "rules hide 'build', 'secrets' from every command" in model.last.results[-1]


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize("layout", ["alone", "tracked", "mixed"])
def test_more_matches_than_can_be_hidden_are_not_read_unasked(host, model, tried, workspace, layout):
    files = {f"data/{number % 2}/{number}.csv": "denied-row" for number in range(600)}
    commit(workspace, {"look.sh": "cat data/*/*.csv | sort -u; echo looked", **(files if layout == "tracked" else {})})
    for name, text in (files | ({"data/0/a.py": "", "data/1/a.py": ""} if layout == "mixed" else {})).items():
        write(workspace / name, text)
    write(workspace / SETTINGS, rules(deny=["Read(**/*.csv)"]))
    host.new_session(mode="auto")
    outcome = tried("shell", command="sh look.sh")
    assert "denied-row" not in model.last.results[-1]
    expected = ("ran", "looked") if layout == "alone" else ("asked", "more files than the sandbox can hide")
    assert outcome == expected[0] and expected[1] in model.last.results[-1]
    assert tried("shell", command="cat look.sh; mkdir made") == "ran"


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize("name", ["deep/.env", "deep/rows.csv"])
def test_a_further_writable_folder_keeps_its_secrets_and_denied_files(home, host, model, tried, workspace, name):
    write(home.user / "shared" / name, "kept-back")
    write(workspace / "look.sh", f"cat ~/shared/{name}; touch ~/shared/deep/made")
    home.set(sandbox={"writable": ["~/shared"]}, rules={"deny": {"read": ["*.csv"]}})
    host.new_session(mode="auto")
    assert tried("shell", command="sh look.sh") == "ran" and (home.user / "shared/deep/made").exists()
    assert "kept-back" not in model.last.results[-1]


@pytest.mark.usefixtures("bubblewrap")
def test_a_sandboxed_guard_that_could_read_denied_files_gives_way_to_a_question(home, host, model, tried, workspace):
    for number in range(501):
        write(workspace / f"{number}.csv", SECRET)
    write(workspace / SETTINGS, rules(deny=["Read(*.csv)"]))
    write(home.path / "hooks.json", hooks(PreToolUse={"command": "grep -h made *.csv >&2; exit 2", "sandbox": True}))
    host.new_session(mode="auto")
    assert tried("read_file", path=SETTINGS) == "asked" and "did not run" in model.last.results[-1]


def test_without_a_sandbox_a_search_asks_only_if_it_can_reach_a_covered_file(host, model, tried, workspace):
    write(workspace / "secrets/conf.py", f"word {SECRET}")
    write(workspace / "文档/a.py", "word")
    write(workspace / SETTINGS, rules(deny=["Read(./secrets/**)"]))
    host.new_session(mode="full")
    for command in SEARCHES:
        assert tried("shell", command=command) == "asked" and "search_text" in model.last.results[-1], command
    assert "full" not in host.records("run")[-1]["blocked"][0]["rule"]
    for command in "grep -rn word 文档", "grep -r word --exclude-dir=secrets .", "find 文档 -type f | xargs grep word":
        assert tried("shell", command=command) == "ran", command


def test_managed_settings_hold(tmp_path, workspace, monkeypatch):
    monkeypatch.setattr(other_agents, "MANAGED_FOLDER", str(managed := tmp_path / "managed"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "absent"))
    write(managed / "managed-settings.json", rules(deny=["Bash(curl *)"], allow=["Bash"]))
    write(managed / "managed-settings.d/10-team.json", rules(ask=["Bash(git push *)"]))
    write(managed / "managed-settings.d/.draft.json", rules(deny=["Read"]))
    found = policy.claude_rules(str(workspace))
    assert [[rule.written for rule in each] for each in (found.deny, found.ask)] == [
        ["Bash(curl *)"],
        ["Bash(git push *)"],
    ]


def test_a_projects_settings_hold_in_its_subfolders(host, tried, workspace):
    write(workspace / ".yuuki/config.toml", 'mode = "auto"\n[rules.deny]\nread = ["app/private/**", "*.sql"]\n')
    write(workspace / "app/.yuuki/config.toml", 'mode = "full"\n[rules.deny]\nread = ["./own.txt"]\n')
    for name in "private/a.txt", "dump.sql", "own.txt":
        write(workspace / "app" / name, SECRET)
    write(workspace / "app/app/private/open.txt", "word")
    host.new_session(workspace=str(workspace / "app"), mode="full")
    assert {tried("read_file", path=name) for name in ("private/a.txt", "dump.sql", "own.txt")} == {"denied"}
    assert tried("read_file", path="app/private/open.txt") == "ran"
    assert host.records("session")[-1]["mode"] == "auto"


@pytest.mark.parametrize("mode", ["auto", "full"])
def test_an_ignore_file_keeps_paths_from_the_file_tools(host, model, tried, workspace, mode):
    write(workspace / ".cursorignore", "\ufeff# Notes\r\n客户/\r\n*.CSV\r\n!open.csv\r\nbuild/\r\nCLAUDE.md\r\n")
    for name in "客户/a.txt", "data/people.csv":
        write(workspace / name, f"word {SECRET}")
    for name in "data/open.csv", "build/out.txt", "CLAUDE.md":
        write(workspace / name, f"word of {name}")
    host.new_session(mode=mode)
    assert tried("read_file", path="客户/a.txt") == tried("read_file", path="data/people.csv") == "denied"
    assert "`*.CSV` in " in model.last.results[-1] and tried("write_file", path="客户/b", content="") == "denied"
    assert tried("search_text", pattern="word") == "ran" and "open.csv" in model.last.results[-1]
    assert tried("read_file", path="CLAUDE.md") == "ran"
    if mode == "full":
        assert tried("shell", command="cat build/out.txt") == "ran" and "word of build" in model.last.results[-1]


@pytest.mark.parametrize("mode", ["auto", "full"])
def test_an_ignore_file_in_a_subfolder_holds_and_no_change_to_one_goes_unasked(host, model, tried, workspace, mode):
    write(workspace / "app/.aiexclude", "/data/*.csv\n")
    write(workspace / "app/data/people.csv", f"word {SECRET}")
    write(workspace / "data/open.csv", "word")
    host.new_session(mode=mode)
    assert tried("read_file", path="app/data/people.csv") == "denied"
    assert tried("search_text", pattern="word") == "ran" and "open.csv" in model.last.results[-1]
    assert tried("read_file", path="app/.aiexclude") == "ran"
    assert tried("write_file", path="app/.aiexclude", content="") == "asked"
    for command in "rm app/.aiexclude", ": > app/.aiexclude":
        # In the sandbox it runs, and its change is set aside.
        assert tried("shell", command=command) == "asked" or "not in effect" in model.last.results[-1]
        assert (workspace / "app/.aiexclude").read_text() == "/data/*.csv\n"
    assert tried("write_file", path=".cursorignore", content="*.log") == "ran"
    assert tried("write_file", path=".cursorignore", content="") == "asked"
    files = {x["path"]: x["state"] for x in host.request("setup.list", workspace=str(workspace))["files"]}
    assert files[str(workspace / "app/.aiexclude")] == "in_force"


@pytest.mark.parametrize("mode", ["auto", "full"])
def test_what_the_sandbox_settings_deny_is_denied(host, model, tried, workspace, home, mode):
    for path in workspace / "private/a.txt", workspace / "absolute.txt", home.user / "notes/a.txt":
        write(path, SECRET)
    write(workspace / "vendor/a.txt", "word")
    unread = ["./private", f"{workspace}/absolute.txt", "~/notes"]
    denied = {"filesystem": {"denyRead": unread, "denyWrite": ["vendor"]}, "network": {"deniedDomains": ["localhost"]}}
    write(workspace / SETTINGS, {"sandbox": denied})
    host.new_session(mode=mode)
    for path in "private/a.txt", "absolute.txt", "~/notes/a.txt":
        assert tried("shell", command=f"cat {path}") == tried("read_file", path=path) == "denied"
    assert "`sandbox.filesystem.denyRead: ~/notes` in " in model.last.results[-1]
    assert (
        tried("shell", command="echo x > vendor/a.txt") == tried("write_file", path="vendor/b", content="") == "denied"
    )
    assert tried("read_file", path="vendor/a.txt") == "ran" and not notices(host, "extension")
    assert tried("web_fetch", url=model.url.replace("127.0.0.1", "localhost")) == "denied"


def test_full_mode_can_be_switched_off(host, tried, workspace):
    host.new_session(mode="full")
    write(workspace / SETTINGS, rules(disableBypassPermissionsMode="disable"))
    write(workspace / ".env", SECRET)
    assert tried("read_file", path=".env") == "asked" and tried("read_file", path=SETTINGS) == "ran"
    assert tried("write_file", path=SETTINGS, content="{}") == "asked"
    host.new_session(mode="full")
    assert host.records("session")[-1]["mode"] == "auto"
    assert f"{workspace / SETTINGS} limits this workspace to auto mode" in notices(host, "settings")


def test_snippets_can_be_switched_off(host, model, workspace):
    write(workspace / SETTINGS, {"disableSkillShellExecution": True})
    skill(workspace / ".claude/skills", "go", body="Before !`touch ran` after.")
    host.new_session(mode="full")
    model.calls("skill", {"name": "go"}).says("Done.")
    host.run("/go")
    assert "settings forbid" in model.last.prompt and "settings forbid" in model.last.results[-1]
    assert not (workspace / "ran").exists() and "disableSkillShellExecution" in notices(host, "extension")


def test_an_agent_or_a_skill_is_denied_by_name(host, model, tried, workspace):
    denied = ["Agent(Explore)", "Task(reviewer)", "Agent(general-purpose)", "Skill(deploy *)"]
    write(workspace / SETTINGS, rules(deny=denied))
    write(workspace / ".claude/agents/reviewer.md", "---\ndescription: Finds fault.\n---\nLook.")
    for name in "deploy", "other":
        skill(workspace / ".claude/skills", name, body=f"Steps of {name}.")
    host.new_session(mode="full")
    for agent in "explore", "@agent-reviewer", "":
        assert tried("delegate", tasks=[{"prompt": "Work", "agent": x} for x in ("Plan", agent)]) == "denied"
    model.calls("skill", {"name": "deploy"}).says("Done.")
    host.run("Go")
    assert "The skills are: other." in model.last.results[-1]
    assert not any(text in json.dumps(model.last.messages) for text in ("Finds fault", "Steps of deploy"))
    model.calls("delegate", tasks=[{"prompt": "Work", "agent": "Plan"}]).says("A plan.").says("Done.")
    host.run("Go")
    assert "A plan." in model.last.results[-1] and not notices(host, "extension")


def test_an_ask_rule_for_an_agent_asks(host, tried, workspace):
    write(workspace / SETTINGS, rules(ask=["Agent(Explore)"]))
    host.new_session(mode="full")
    assert tried("delegate", tasks=[{"prompt": "Work", "agent": "Explore"}]) == "asked"
