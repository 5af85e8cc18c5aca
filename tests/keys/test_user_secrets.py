"""The user's own tokens and passwords reach their commands, and nothing that leaves Yuuki."""

import contextvars
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.hooks.defining import hooks, write
from tests.keys.conftest import KEY, assert_nowhere
from tests.mcp.helpers import call, plain
from tests.support import steps
from yuuki_runtime.config import ambient, redaction
from yuuki_runtime.config.redaction import PLACEHOLDER, REMEMBERED_SECRETS

TOKEN, PASSWORD, IN_URL = "madeup-gh-7Hq2Lx9Vb4Nn8Rr1", "Zx81-qW7", "u7!Kp@ss/93z"
SECRETS = {"GITHUB_TOKEN": TOKEN, "PGPASSWORD": PASSWORD, "DATABASE_URL": f"postgres://app:{IN_URL}@db:5432/shop"}


@pytest.fixture(autouse=True)
def full_mode(home):
    home.set(mode="full")
    home.env["MOCK_KEY"] = KEY


@pytest.fixture
def known(monkeypatch):
    for module in redaction, ambient:
        monkeypatch.setattr(module, "KNOWN", redaction.Secrets() if module is redaction else redaction.KNOWN)
    return redaction.KNOWN


@pytest.mark.parametrize("source", ["process", "daemon's host", "session", "login shell"])
@pytest.mark.mcp
def test_commands_get_them_and_nothing_that_leaves_does(source, home, spawn_host, daemon, model, workspace):
    if source == "daemon's host":
        daemon("start")
    if source == "login shell":
        home.env |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/bash"}
        write(home.user / ".bash_profile", "".join(f"export {name}='{value}'\n" for name, value in SECRETS.items()))
    write(workspace / "notes.txt", f"{TOKEN} {PASSWORD} {IN_URL}\n")
    write(home.path / "hooks.json", hooks("shell", PostToolUse="cat notes.txt >&2; exit 2"))
    inherited = SECRETS if source in ("process", "daemon's host") else {}
    host = spawn_host(env=inherited, transport="socket" if source == "daemon's host" else "stdio")
    host.new_session(env=SECRETS if source == "session" else {}, mcpServers={"s": plain("s")})
    slowly = 'fold -w 1 notes.txt | while IFS= read -r part; do printf %s "$part"; sleep 0.005; done'
    model.responds(
        steps.call("read_file", path="notes.txt"),
        steps.call("shell", command=slowly, background=True),
        steps.call("shell", command=slowly),
        steps.call("shell", command="seq 60000; env | tee seen; seq 60000"),
        steps.call("mcp__s__env", name="GITHUB_TOKEN"),
    ).says("It is ", *PASSWORD)
    assert host.run("Go")["status"] == "completed"
    assert model.last.results[0].count(PLACEHOLDER) == 3 and model.last.results[4] == PLACEHOLDER
    artifact = host.artifact(host.records("tool")[3]["cut"]["artifactId"])
    assert f"DATABASE_URL=postgres://app:{PLACEHOLDER}@db:5432/shop\n" in artifact
    assert all(f"{name}={value}\n" in (workspace / "seen").read_text() for name, value in SECRETS.items())
    assert host.records("message")[-1]["text"] == f"It is {PLACEHOLDER}"
    host.request("session.export", sessionId=host.session_id)
    for secret in TOKEN, PASSWORD, IN_URL:
        assert_nowhere(secret, host, model, home)


def test_a_password_that_is_an_everyday_word_is_hidden_only_as_a_password(home, spawn_host, model, workspace, cli):
    home.env |= {
        "OTHER_URL": SECRETS["DATABASE_URL"],
        "PGPASSWORD": "postgres",
        "CACHE_URL": "redis://default:redis@cache",
        "DB_PASS": "1234",
    }
    host = spawn_host(args=["--record", str(recording := home.path / "run.jsonl")])
    write(workspace / "run.sh", script := "PGPASSWORD=postgres psql\n")
    model.responds(
        steps.call("shell", command="env | grep -e PASS -e _URL | sort; echo postgres redis 1234"),
        steps.call("edit_file", path="run.sh", old_text="psql", new_text="psql -U postgres"),
    ).says(answer := "Start postgres and set PGPASSWORD")
    host.run("Go")
    expected = "CACHE_URL=redis://default:*@cache\nDB_PASS=*\nOTHER_URL=postgres://app:*@db:5432/shop\n"
    expected += "PGPASSWORD=*\npostgres redis 1234\n"
    assert host.records("tool")[0]["output"] == expected.replace("*", PLACEHOLDER)
    assert host.records("message")[-1]["text"] == answer
    host.stop()
    assert "DB_PASS=1234" not in recording.read_text() and IN_URL[-6:] not in recording.read_text()
    assert (replayed := cli("replay", str(recording))).code == 0, replayed
    spawn_host().request("session.rewind", sessionId=host.session_id)
    assert (workspace / "run.sh").read_text() == script


def test_a_call_that_spells_out_a_password_runs_as_it_was_written(home, host, model, workspace):
    home.env |= {**SECRETS, "POSTGRES_PASSWORD": "postgres"}
    model.calls("write_file", path="compose.yml", content=(content := "POSTGRES_PASSWORD: postgres\n")).says("Done")
    host.run("Go")
    assert (workspace / "compose.yml").read_text() == content
    host.new_session()
    typed = f"echo {'.' * 50} {TOKEN} > typed"
    host.ending(host.request("tool.call", command=typed)["runId"])
    assert TOKEN in (workspace / "typed").read_text()
    assert_nowhere(TOKEN, host, model, home)


@pytest.mark.mcp
def test_no_tool_puts_the_placeholder_in_a_secrets_place(home, host, model, workspace):
    home.env |= SECRETS
    write(path := workspace / "notes.md", before := f"token: {TOKEN}\nYuuki shows it as {PLACEHOLDER}.\n")
    host.new_session(mcpServers={"s": plain("s")})
    model.responds(
        steps.call("read_file", path="notes.md"),
        steps.call("write_file", path="notes.md", content=f"token: {PLACEHOLDER}\n"),
        steps.call("mcp__s__echo", content=f"token: {PLACEHOLDER}\n"),
    ).says("Done")
    host.run("Tidy up")
    assert all("would destroy the real value" in result for result in model.last.results[1:])
    assert path.read_text() == before


def test_a_session_keeps_its_folder_though_that_is_named_like_a_password(home, host, workspace):
    (folder := workspace / "billing-2026").mkdir()
    home.env["DB_PASSWORD"] = folder.name
    host.new_session(workspace=str(folder))
    assert call(host, "shell", command="touch made")["status"] == "succeeded" and (folder / "made").exists()


def test_a_job_keeps_its_hosts_secret_hidden_however_many_hosts_come_after(spawn_host, home, model, workspace):
    first, watcher = spawn_host(transport="socket", env={"A_TOKEN": TOKEN}), spawn_host(transport="socket")
    first.new_session()
    call(first, "shell", command="until [ -e go ]; do sleep 0.02; done; echo $A_TOKEN", background=True)
    first.stop()
    for batch in range(3):
        many = {f"N{n}_TOKEN": f"made-up-{batch}-{n:04}" for n in range(REMEMBERED_SECRETS)}
        (passing := spawn_host(transport="socket", env=many)).new_session()
        passing.stop()
    watcher.open(first.session_id)
    (workspace / "go").touch()
    assert watcher.until("job", status="exited")["output"] == f"{PLACEHOLDER}\n"


def test_the_secrets_of_hosts_that_have_left_do_not_pile_up(known):
    def visit(number):
        redaction.HOLDER.set(redaction.Holder())
        ambient.learn_ambient({"CI_JOB_TOKEN": f"made-up-{number:04}"})

    for number in range(3 * REMEMBERED_SECRETS):
        contextvars.Context().run(visit, number)
    assert len(known.index.spellings) <= REMEMBERED_SECRETS + 1
    assert known.redact(f"made-up-{number:04}") == PLACEHOLDER


LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("MYSQL_PWD", "<>", "密码-made-up"),
        ("npm_config__authToken", "<>", TOKEN),
        ("SECRET_KEY_BASE", "<>", "0123456789abcdef"),
        ("AWS_SECRET_ACCESS_KEY", "<>", "/madeUp+K7MDENG/bPxRfiCYmadeUp"),
        ("STRIPE_KEY", "<>", TOKEN),
        ("Authorization", "Bearer <>", TOKEN),
        ("MINE", "<>", "ghp_" + "madeUp1" * 5),
        ("SENTRY_DSN", "https://<>@errors.invalid/4", "0123456789abcdef0123"),
        ("MYSQL_DSN", "app:<>@tcp(db)/shop", PASSWORD),
        ("REPLICAS", f"amqp://a:{PASSWORD}x@one,amqp://b:<>@two", IN_URL),
        ("ConnectionStrings__Main", "Server=db;User Id=app;Password=<>;", PASSWORD),
        ("JAVA_OPTS", "-Xmx1g -Ddb.password=<>", PASSWORD),
        ("FEED", "https://feeds.invalid/all?page=1&api_key=<>", TOKEN),
        ("SLACK_WEBHOOK_URL", "https://hooks.invalid/services/T0/B0/<>", TOKEN),
        ("DEPLOY_KEY", "-----BEGIN PRIVATE KEY-----\n<>\n-----END PRIVATE KEY-----", LINE),
        ("GOOGLE_CREDENTIALS", json.dumps({"type": "service_account", "private_key": "-----\n<>\n"}), LINE),
    ],
)
def test_what_counts_as_a_secret(known, name, value, hidden):
    ambient.learn_ambient({name: value.replace("<>", hidden)})
    assert known.redact(f"see {hidden}.") == f"see {PLACEHOLDER}."
    assert known.redact(frame := "-----BEGIN PRIVATE KEY----- service_account") == frame


def test_what_does_not(known):
    env = {
        "TOKENIZERS_PARALLELISM": "false",
        "SSH_AUTH_SOCK": "/made/up/agent.1234",
        "MAX_THINKING_TOKENS": "31999",
        "PWD": "/made/up/project-1",
        "OLDPWD": "/made/up/project-2",
        "SIGNING_KEY_PATH": "keys/release-2026",
        "SSH_KEY": "~/.ssh/id_ed25519",
        "GOOGLE_APPLICATION_CREDENTIALS": "/made/up/account-1.json",
        "SORT_KEY": "created_at",
        "USE_TOKEN": "true",
        "TOKEN_URL": "https://login.invalid:8443/@org/token",
        "GIT_AUTHOR_EMAIL": "someone@example.invalid",
        "GIT_CONFIG_KEY_0": "http.https://example.invalid.proxy",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring",
        "PASSWORD_STORE_DIR": "store/of-2026",
        "REMOTE": "ssh://git@example.invalid:22/a.git",
        "AWS_ACCESS_KEY_ID": "MADEUP0123456789ABCD",
        "XAUTHORITY": "/made/up/.Xauthority",
        "TLS_PRIVATE_KEY": sys.executable,
        "COMPASS": "north-by-2026",
    }
    ambient.learn_ambient(env)
    assert not known.index.spellings


@settings(max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([PASSWORD, f"{PASSWORD}-long", "A_PASS=", "word", "word", "Zx8", "Z", " "]), max_size=8),
    st.sets(st.integers(0, 60)),
)
def test_a_split_shows_no_part_of_a_short_secret(parts, cuts):
    text, edges = "".join(parts), [0, *sorted(cuts), None]
    with pytest.MonkeyPatch.context() as patch:
        for module in redaction, ambient:
            patch.setattr(module, "KNOWN", redaction.Secrets() if module is redaction else redaction.KNOWN)
        ambient.learn_ambient(
            {
                "A_PASS": "word",
                "B_PASS": PASSWORD,
                "C_PASS": f"{PASSWORD}-long",
                "D_PASS": "7 of 9 ok",
            }
        )
        redactor = redaction.StreamRedactor()
        shown = "".join(redactor.feed(text[edges[n] : edges[n + 1]]) for n in range(len(cuts) + 1)) + redactor.flush()
        assert shown == redaction.KNOWN.redact(text)


def test_the_login_shells_secrets_are_known_before_any_command_has_run(home, host, workspace):
    home.env |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/bash"}
    write(home.user / ".bash_profile", f"export GITHUB_TOKEN={TOKEN}\n")
    write(workspace / "notes.txt", TOKEN)
    host.new_session()
    assert call(host, "read_file", path="notes.txt")["output"] == f"1\t{PLACEHOLDER}"


@settings(max_examples=200, deadline=None)
@given(
    st.lists(st.integers(0, 99) | st.sampled_from(["x", " ", "é", "中", "made-up-"]), max_size=8),
    st.sets(st.integers(0, 99)),
)
def test_each_of_many_secrets_is_found_at_any_offset_and_in_pieces(parts, cuts):
    values = [f"made-up-{number:03}{'密' * (number % 2)}{'z' * (number % 9)}." for number in range(100)]
    text = "".join(values[part] if isinstance(part, int) else part for part in parts)
    expected, edges = "".join(PLACEHOLDER if isinstance(x, int) else x for x in parts), [0, *sorted(cuts), None]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(redaction, "KNOWN", known := redaction.Secrets())
        known.update(values)
        redactor = redaction.StreamRedactor()
        shown = "".join(redactor.feed(text[edges[n] : edges[n + 1]]) for n in range(len(cuts) + 1)) + redactor.flush()
    assert shown == known.redact(text) == known.redact_bytes(text.encode()).decode() == expected
