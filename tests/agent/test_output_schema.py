import contextlib
import json

import pytest

from tests.support import steps
from tests.support.site import Site

SCHEMA = {"type": "object", "properties": {"version": {"type": "string"}}, "required": ["version"]}


@pytest.fixture
def schema_file(tmp_path):
    (tmp_path / "schema.json").write_bytes(
        b"\xef\xbb\xbf" + json.dumps(SCHEMA, indent=1).replace("\n", "\r\n").encode()
    )
    return str(tmp_path / "schema.json")


def test_stdout_is_only_the_checked_json(cli, model, schema_file):
    model.responds(steps.text("Looking."), steps.call("list_files")).says('{"version": 1}')
    model.says('```json\n{"version": "一"}\n```')
    done = cli("run", "Which version?", "--output-schema", schema_file)
    assert (done.code, json.loads(done.stdout)) == (0, {"version": "一"})
    assert "$.version" in model.last.prompt and '"required"' in model.last.contents("user")[0]


def test_a_schema_that_would_take_for_ever_ends_only_its_own_run(host, model):
    endless, text = {"type": "string", "pattern": "^(a+)+$"}, "a" * 60 + "!"
    huge = {"properties": {f"p{n}": {} for n in range(100_000)}}
    assert host.refused("run.start", text="Go", outputSchema=huge)["code"] == "bad_schema"
    model.says(json.dumps(text))
    assert host.run("Go", outputSchema=endless)["error"]["code"] == "bad_schema"
    host.new_session(tools=[{"name": "look", "parameters": {"type": "object", "properties": {"at": endless}}}])
    model.calls("look", at=text)
    assert host.run("Go")["error"]["code"] == "bad_schema"
    assert host.only("tool")["status"] == "not_run"
    host.assert_usable()


def test_an_answer_that_never_fits_fails(cli, model, schema_file):
    for _ in range(9):
        model.says("It is 1.0.")
    done = cli("run", "Which version?", "--output-schema", schema_file)
    assert (done.code, done.stdout, "bad_output" in done.stderr, len(model.requests)) == (1, "", True, 3)
    done = cli("run", "Which version?", "--output-schema", schema_file, "--json")
    assert (done.code, done.view.only("run", status="failed")["error"]["code"]) == (1, "bad_output")


def test_a_wrong_schema_is_refused_and_a_remote_one_is_never_fetched(host, model):
    with contextlib.closing(Site()) as site:
        for schema in (
            {"type": "thing"},
            {"$schema": []},
            {"version": "string"},
            {"$ref": f"{site.url}/schema"},
            {"properties": {"a": {"$ref": "#/$defs/missing"}}},
            {"items": {"$ref": "#/parts/a"}, "parts": {"a": {"$ref": "#/parts/b"}}},
            {"items": {"$ref": "#/required/x"}, "required": ["a"]},
            {"items": {"$ref": "#/required"}, "required": ["a"]},
            {"anyOf": [{"type": "string"}, {"$ref": "#"}]},
        ):
            assert host.refused("run.start", text="Hi", outputSchema=schema)["code"] == "bad_schema", schema
        assert not site.visits and not model.requests


def test_a_wrapped_schema_holds_with_its_references_and_formats(host, model):
    tree = {"properties": {"at": {"format": "date-time"}, "next": {"$ref": "#"}}}
    named = {"name": "tree", "strict": True, "schema": tree}
    for schema in named, {"type": "json_schema", "json_schema": named}:
        model.says('{"next": {"at": "noon"}}').says('{"at": "2027-02-30T12:00:00Z"}')
        model.says(fitting := '{"next": {"at": "2027-02-03T12:00:00Z"}}')
        assert host.run("When?", outputSchema=schema)["output"] == fitting
