"""People read their own language, and the model always reads English."""

import json
import plistlib
import re
import subprocess
import sys

import pytest

from tests.hooks.defining import hooks, rules, write
from yuuki_runtime.language import N_, joined, locale_language, message_of, translated, using_language
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.records import Grant
from yuuki_runtime.protocol.wording import grants_in_words

CHINESE = {"LANGUAGE": "zh_CN", "LANG": "en_US.UTF-8"}


def is_chinese(text):
    return bool(re.search("[\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]", text))


def speaks_chinese(host):
    error = host.refused("session.new", workspace="missing")
    assert error["code"] == "missing_workspace"
    return is_chinese(error["message"])


@pytest.mark.parametrize(
    ("variables", "language"),
    [
        ({}, None),
        ({"LANG": "", "LC_CTYPE": "zh_CN.UTF-8"}, None),
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_TW.Big5"}, "zh"),
        ({"LANG": "zh-Hans-CN"}, "zh"),
        ({"LANG": "fr_FR.UTF-8"}, "en"),
        ({"LANG": "zh_CN", "LC_MESSAGES": "en_US"}, "en"),
        ({"LC_MESSAGES": "en_US", "LC_ALL": "zh_CN"}, "zh"),
        ({"LC_ALL": "en_US", "LANGUAGE": "fr:zh_HK:en"}, "zh"),
        ({"LANG": "zh_CN", "LANGUAGE": "en:zh"}, "en"),
        ({"LC_ALL": "C", "LANGUAGE": "zh"}, "en"),
    ],
)
def test_locale_variables_count_in_gettexts_order(variables, language):
    assert locale_language(variables) == language


def test_a_mac_without_locale_variables_uses_its_preferred_languages(home):
    def chosen(**variables):
        code = "import sys, yuuki_runtime.language as x; sys.platform = 'darwin'; print(x.current_language())"
        env = home.environment({"LANG": None} | variables)
        return subprocess.check_output([sys.executable, "-c", code], env=env, text=True).strip()

    preferences = home.user / "Library/Preferences/.GlobalPreferences.plist"
    write(preferences, "Damaged")
    assert chosen() == "en"
    preferences.write_bytes(plistlib.dumps({"AppleLanguages": ["ja-JP", "zh-Hans-CN", "en"]}, fmt=plistlib.FMT_BINARY))
    assert (chosen(), chosen(LANG="en_US.UTF-8")) == ("zh", "en")


def test_a_phrase_is_english_until_it_leaves_for_a_person():
    cause = ValueError(N_("the disk is full"))
    phrase = joined(" ", [N_("Nothing was saved. {error}").format(error=cause), "{as typed}"]) + "!"
    english, chinese = "Nothing was saved. the disk is full {as typed}!", "没有保存任何内容。磁盘已满 {as typed}!"
    with using_language("zh"):
        assert (phrase, f"{phrase}", json.loads(codec.encode(phrase))) == (english,) * 3
        assert (translated(phrase), json.loads(codec.encode_line(phrase))) == (chinese,) * 2
        assert (str(cause), translated(message_of(cause))) == ("the disk is full", "磁盘已满")
        # A user's words may happen to be in the catalogue.
        assert translated("the disk is full") == "the disk is full"


def test_a_grant_for_a_private_address_is_put_in_words():
    words = grants_in_words([Grant(kind="fetch", pattern="private:127.0.0.1")])
    assert words == "connecting to 127.0.0.1 (local)"


def test_no_space_follows_a_chinese_full_stop():
    denied = N_("The user denied this call.")
    with using_language("zh"):
        assert translated(joined(" ", [denied, denied, "a", "b"])) == translated(denied) * 2 + "a b"


@pytest.mark.every_transport
def test_the_setting_comes_before_what_a_host_asks_for(host, home):
    assert not speaks_chinese(host)
    host.request("bootstrap", language="zh-Hans")
    assert speaks_chinese(host)
    host.request("bootstrap", attended=False)
    assert speaks_chinese(host)
    home.set(language="en")
    assert not speaks_chinese(host)
    host.request("bootstrap", language="en-GB")
    home.set(language="zh")
    assert speaks_chinese(host)


def test_a_mistake_in_the_settings_is_explained_in_their_language(host, home, cli):
    home.set(language="zh", max_rounds="many")
    assert "`max_rounds` 应为：不小于 1 的整数" in host.refused("session.new")["message"]
    assert is_chinese(cli("--help").stdout)
    home.set(language="中文", max_rounds=None)
    assert '`language` must be one of "en", "zh"' in host.refused("session.new")["message"]


def test_a_worker_process_answers_in_the_hosts_language(host, home):
    host.request("key.set", provider="deepseek", key="sk-made-up-0123456789", persist=True)
    (vault_key,) = home.path.glob("*.key")
    vault_key.write_text("Damaged")
    host.request("bootstrap", language="zh")
    message = host.refused("key.set", provider="openai", key="sk-made-up-9876543210", persist=True)["message"]
    assert "丢失或已损坏" in message


def test_each_host_of_the_daemon_has_its_language_and_a_run_keeps_its_hosts(spawn_host, model):
    chinese, english = spawn_host(transport="socket", env=CHINESE), spawn_host(transport="socket")
    assert speaks_chinese(chinese) and not speaks_chinese(english)
    model.calls("write_file", path="a", content="a")
    run_id = chinese.submit("Go")
    asked = chinese.until("approval", status="pending")
    english.open(chinese.session_id)
    english.request("run.cancel", runId=run_id)
    assert is_chinese(english.ending(run_id)["ending"])
    assert is_chinese(asked["scopes"]["once"]) and english.only("approval")["scopes"] == asked["scopes"]


def test_recovery_writes_in_the_language_of_the_run(spawn_host, model):
    chinese = spawn_host(env=CHINESE)
    model.calls("write_file", path="a", content="a")
    chinese.submit("Go")
    chinese.until("approval", status="pending")
    chinese.kill()
    english = spawn_host()
    english.open(chinese.session_id)
    assert is_chinese(english.only("run")["ending"]) and is_chinese(english.only("tool")["ending"])


def test_a_sub_agents_approval_gives_its_reason_in_chinese(spawn_host, model):
    host = spawn_host(env=CHINESE)
    model.calls("delegate", tasks=[{"title": "A", "prompt": "Write"}]).calls("write_file", path="a", content="a")
    host.submit("Go")
    assert host.until("approval", status="pending")["reason"] == "子智能体“A”：它会修改 a。"


def work_through(host, model):
    """Denials, failures, hooks, a retry, sub-agents, a schema, a budget, a summary, a rewind and a restart."""
    session_id = host.new_session()
    host.request("bootstrap", attended=False)
    model.calls("write_file", path="a", content="a").calls("shell", command="touch b").calls("read_file", path=".env")
    model.calls("read_file", path="missing").calls("list_files", path=".").calls("file_info", path=".")
    model.fails(500, headers={"retry-after": "0"}).says("")
    for prompt in "A", "B":
        model.calls("delegate", tasks=[{"prompt": prompt}])
    model.calls("delegate", tasks=[{"prompt": "C", "worktree": True}]).says("Done.")
    model.on("A").fails(401)
    model.on("B").calls("search_text", pattern="x")
    assert host.run("Go")["status"] == "completed"
    model.says("No JSON").says("{}")
    assert host.run("Answer", outputSchema={"type": "object"})["status"] == "completed"
    model.calls("read_file", path="missing")
    assert host.run("Spend", budget={"tokens": 1})["reason"] == "budget"
    model.fails(400)
    assert host.run("Fail")["status"] == "failed"
    model.calls("write_file", path="allowed", content="a").says("Went on.")
    assert host.ending(host.request("run.retry", sessionId=session_id)["runId"])["status"] == "completed"
    assert host.request("session.rewind", sessionId=session_id, chat=False)["removed"] == ["allowed"]
    told = json.dumps([host.records(kind) for kind in ("run", "notice")], ensure_ascii=False)
    host.restart()
    model.says("A summary.").says("The end.")
    assert host.ending(host.request("session.compact", sessionId=session_id)["runId"])["status"] == "completed"
    assert host.run("Last", sessionId=session_id)["status"] == "completed"
    host.stop()
    sent = [json.dumps(request.body, ensure_ascii=False) for request in model.requests]
    model.requests.clear()
    return [re.sub(r"call_\w+", "call", body) for body in sent], told


def test_the_model_gets_the_same_requests_in_either_language(spawn_host, home, model, workspace):
    (workspace / ".env").write_text("A=1")
    home.set(rules={"allow": {"write": ["./allowed"]}})
    guards = {
        "LS|list_files": "exit 7",
        "file_info": rules(permissionDecision="ask", permissionDecisionReason="Sure?"),
        "Grep": """echo '{"continue": false, "stopReason": "Enough."}'""",
    }
    defined = [hooks(matcher, PreToolUse=guard)["hooks"]["PreToolUse"][0] for matcher, guard in guards.items()]
    write(home.path / "hooks.json", {"hooks": {"PreToolUse": defined}})
    in_english, told_in_english = work_through(spawn_host(), model)
    home.set(language="zh")
    in_chinese, told_in_chinese = work_through(spawn_host(), model)
    assert is_chinese(told_in_chinese) and not is_chinese(told_in_english)
    for words in "needs approval", "Denied by a hook", "A hook asks", "A hook ended the run", "needs a git repository":
        assert words in "".join(in_english)
    assert in_chinese == in_english


@pytest.mark.parametrize("languages", [("zh", "en"), ("en", "zh")])
def test_a_recording_replays_in_any_language(languages, spawn_host, home, model, cli, tmp_path):
    home.set(language=languages[0])
    host = spawn_host(args=["--record", str(tmp_path / "tape")])
    model.calls("write_file", path="a", content="a").says("").fails(400)
    run_id = host.submit("Go")
    host.respond(False)
    assert host.ending(run_id)["status"] == "failed"
    host.stop()
    home.set(language=languages[1])
    replayed = cli("replay", tmp_path / "tape", env=CHINESE if languages[1] == "zh" else None)
    assert replayed.code == 0, replayed.stdout
