"""The walk through docs/remote.md and its reference, with curl, on a free port of loopback."""

import json
import re

import pytest
import trustme

from tests.docs.ledger import runs
from tests.docs.transcripts import abridges
from tests.support.waiting import eventually

PAGE, REFERENCE = "docs/remote.md", "docs/reference/remote.md"
pytestmark = pytest.mark.needs("curl", "jq")


@runs(
    pair=(PAGE, "yuuki daemon pair"),
    hello=(PAGE, "/v1/pair"),
    commands=(REFERENCE, "approval.respond"),
    streaming=(REFERENCE, "curl -N $URL/v1/stream"),
    events=(REFERENCE, "event: stream"),
    tls=(PAGE, "--cert"),
)
def test_the_page_from_pairing_on(pair, hello, commands, streaming, events, tls, bash, daemon, home, model, workspace):
    bash("""echo '{"op":"session.new"}' | yuuki serve""")
    url, code = re.search(r"URL: +(\S+)\nCode: (\S+)", bash(pair.text)).groups()
    model.says("Hi.")
    script, replaced = re.subn(r"^URL=\S+", f"URL={url}", hello.text.replace("7K2QD-M9XWA", code))
    assert replaced
    *lines, token = bash(script + "echo $TOKEN").splitlines()
    home.env.update(URL=url, TOKEN=token)
    run = json.loads(lines[-1])
    assert run["status"] == "completed"

    approve_without_a_stream(commands, bash, model, workspace)
    open_on_a_stream(streaming, events, bash, run["sessionId"])
    listen_with_tls(tls, bash, daemon, workspace)


def approve_without_a_stream(example, bash, model, workspace):
    model.calls("write_file", path="note.md", content="hi\n").says("Saved.")
    prompt, end, answer = example.text.partition("\nEOF\n")
    lines = map(json.loads, bash(prompt.replace("/src/app", str(workspace)) + end).splitlines())
    approval = next(line for line in lines if line["type"] == "approval")
    assert json.loads(bash(answer.replace("s1-9", approval["id"])).splitlines()[-1])["type"] == "reply"
    eventually((workspace / "note.md").exists, "the approved write")


def open_on_a_stream(example, events, bash, session_id):
    listen, post = example.text.splitlines()
    with bash.start(listen) as stream:
        received = [stream.stdout.readline() for _ in range(4)]
        names = {"/v1/stream/41hev5511j": json.loads(received[1].partition(":")[2])["path"], "s1": session_id}

        def with_real_names(text):
            return re.sub("|".join(names), lambda name: names[name[0]], text)

        bash(with_real_names(post))
        for line in stream.stdout:
            received.append(line)
            if '"type":"reply"' in line:
                received.append(stream.stdout.readline())
                break

    def fields(lines):
        pairs = (line.strip().split(":", 1) for line in lines if line.strip())
        return [{name: json.loads(value) if name == "data" else value.strip()} for name, value in pairs]

    shown = with_real_names(events.text).replace(",…", "").splitlines()
    assert abridges(fields(shown), fields(received)), "".join(received)


def listen_with_tls(example, bash, daemon, workspace):
    certificate = trustme.CA().issue_cert("mini.example.net")
    certificate.cert_chain_pems[0].write_to_path(workspace / "mini.crt")
    certificate.private_key_pem.write_to_path(workspace / "mini.key")
    script, replaced = re.subn(r"--http \S+", "--http 127.0.0.1:0", example.text)
    assert replaced and bash(script)
    assert daemon("status")["url"].startswith("https://mini.example.net:")
