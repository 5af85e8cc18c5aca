"""The published schema is current, and describes what the runtime really says."""

import json

from jsonschema import Draft202012Validator

from tests.support import steps
from tests.support.home import CHECKOUT

PUBLISHED = CHECKOUT / "protocol" / "schema.json"


def validator(name):
    return Draft202012Validator({"$defs": json.loads(PUBLISHED.read_bytes())["$defs"], "$ref": f"#/$defs/{name}"})


def test_the_published_schema_is_what_the_command_prints(cli):
    assert cli("schema").stdout == PUBLISHED.read_text(), "run: yuuki schema > protocol/schema.json"
    Draft202012Validator.check_schema(json.loads(PUBLISHED.read_bytes()))


def test_real_lines_of_every_type_validate(host, model):
    model.fails(503, headers={"Retry-After": "0"})
    gate = model.holds(
        steps.text("Working."),
        then=[
            steps.call("write_file", path="a.txt", content="hi\n"),
            steps.call("shell", command="seq 100000"),
            steps.call("read_file", path="a.txt"),
            steps.call("search_text", pattern="hi"),
            steps.call("list_files", path="."),
            steps.call("file_info", path="a.txt"),
            steps.call("read_file", "not JSON"),
        ],
    )
    model.fails(401)
    run_id = host.submit("Do everything")
    host.until_shown("message", text="Working.")
    gate.release()
    host.respond(True)
    host.ending(run_id)
    host.refused("no.such")

    output = validator("Output")
    for line in host.lines:
        output.validate(line)
    types = {"reply", "error", "delta", "session", "run", "message", "tool", "approval", "notice"}
    assert {line["type"] for line in host.lines} == types
    assert not output.is_valid({"type": "run", "status": "running", "text": "Hi"})
    validator("Handshake").validate(host.request("bootstrap"))
    validator("Opened").validate(host.open())
    validator("Sessions").validate(host.request("session.list"))


def test_the_schema_refuses_the_commands_that_the_runtime_refuses():
    command = validator("Command")
    assert command.is_valid({"op": "run.start", "text": "Hi"})
    assert not command.is_valid({"op": "run.start"})
    assert not command.is_valid({"op": "run.start", "text": "Hi", "colour": "red"})


def test_the_specification_names_every_command(host):
    specification = (CHECKOUT / "protocol" / "README.md").read_text()
    ops = host.request("bootstrap")["capabilities"]
    assert ops and not [op for op in ops if f"`{op}`" not in specification]
