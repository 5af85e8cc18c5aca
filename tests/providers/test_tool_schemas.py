"""Tools' schemas reach each vendor in a form that it takes, and calls are still checked against the whole schema."""

import json
import re

import pytest
from jsonschema import Draft7Validator, Draft202012Validator

from tests.mcp.helpers import plain, statuses
from tests.support import wires
from tests.support.waiting import eventually
from yuuki_runtime.providers.catalogue import CATALOGUE

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
BRACKET = r"^[a-z[\]]+$"


def takes(**properties):
    return {"type": "object", "properties": properties}


def kind(name, **properties):
    return takes(kind={"const": name}, **properties) | {"required": ["kind", *properties]}


# For each tool: its schema, arguments that fit, arguments that do not, and words that the model must get.
TOOLS = {
    "pattern": (takes(word=TEXT | {"pattern": BRACKET}), {"word": "a[]"}, {"word": "A"}, BRACKET),
    "named_pattern": (takes(pattern=TEXT, items=NUMBER), {"pattern": "["}, {"pattern": 1}, ""),
    "either": (
        takes(id=NUMBER, url=TEXT) | {"anyOf": [{"required": ["id"]}, {"required": ["url"]}]},
        {"url": "u"},
        {},
        'at least one of these schemas: [{"required":["id"]},{"required":["url"]}]',
    ),
    "union": (
        {"oneOf": [kind("circle", radius=NUMBER), {"$ref": "#/$defs/Box"}], "$defs": {"Box": kind("box", side=NUMBER)}},
        {"kind": "box", "side": 1},
        {"kind": "box", "radius": 1},
        '"required":["kind","side"]',
    ),
    "both": ({"allOf": [kind("a"), takes(n=NUMBER) | {"required": ["n"]}]}, {"kind": "a", "n": 1}, {"kind": "a"}, ""),
    "not_both": (takes(a=TEXT, b=TEXT) | {"not": {"required": ["a", "b"]}}, {"a": ""}, {"a": "", "b": ""}, '"not"'),
    "tree": (
        takes(name=TEXT, children={"type": "array", "items": {"$ref": "#"}}) | {"required": ["name"]},
        {"name": "a", "children": [{"name": "b"}]},
        {"name": "a", "children": [{"name": 2}]},
        "same form",
    ),
    "anchor": (takes(n={"$ref": "#n"}) | {"$defs": {"N": NUMBER | {"$anchor": "n"}}}, {"n": 1}, {"n": ""}, ""),
    "arrays": (
        takes(any={"type": ["array", "null"]}, pair={"type": "array", "prefixItems": [TEXT, NUMBER]}, free=True),
        {"any": [1, ""], "pair": ["a", 1, None]},
        {"pair": [1, "a"]},
        "prefixItems",
    ),
    "old_draft": (
        takes(pair={"type": "array", "items": [TEXT, NUMBER]}, n=NUMBER | {"minimum": 0, "exclusiveMinimum": True})
        | {"$schema": "http://json-schema.org/draft-04/schema#"},
        {"pair": ["a", 1], "n": 1},
        {"n": 0},
        "",
    ),
    "headers": (
        {"type": "object", "patternProperties": {"^x-[[]?": TEXT}, "additionalProperties": False, "required": ["x-a"]},
        {"x-a": "", "x-b": ""},
        {"x-a": "", "y": ""},
        "patternProperties",
    ),
    "odd_names": (
        takes(**{"$filter": TEXT, "城市": TEXT}) | {"required": ["$filter"], "additionalProperties": False},
        {"$filter": "", "城市": "杭州"},
        {"城市": "杭州"},
        "",
    ),
}
# Only a server may have these, since it checks them itself.
SERVERS_TOOLS = TOOLS | {
    "unicode": (takes(word=TEXT | {"pattern": r"^\p{L}+$"}, n=NUMBER), {"word": "茶"}, {"word": "", "n": ""}, r"\p{L}"),
    "unmarked_draft": (takes(pair={"type": "array", "items": [TEXT]}), {"pair": ["a"]}, {"pair": [1]}, ""),
}
MODELS = ["deepseek/deepseek-flash", "openai/gpt-6-luna", "zhipu/glm-5.3", "gemini/gemini-3.8-flash"]
MODELS += ["anthropic/claude-sonnet-5-6", "openrouter/anthropic/claude-haiku-4.5"]
MODELS += ["bedrock/global.anthropic.claude-sonnet-5-5", "bedrock/us.amazon.nova-micro-v1:0"]


def declared(body):
    """The description and the schema of each tool in a request, on any wire."""
    tools = body.get("tools") or body["toolConfig"]["tools"]
    tools = [
        tool.get("function") or tool.get("toolSpec") or tool for tool in tools[0].get("functionDeclarations", tools)
    ]
    fields = "parameters", "input_schema", "parametersJsonSchema"
    return {
        tool["name"]: (
            tool["description"],
            next(filter(None, map(tool.get, fields)), None) or tool["inputSchema"]["json"],
        )
        for tool in tools
    }


def parts(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
    for part in *inner, schema.get("items"), schema.get("additionalProperties"):
        if isinstance(part, dict):
            yield from parts(part)


def refusal(name, schema):
    """What one vendor or another is known to refuse. A gateway can lead to any of them."""
    if not Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema):
        return "JSON schema is invalid. It must match JSON Schema draft 2020-12"
    if schema.get("type") != "object" or "properties" not in schema:
        return "schema must be a JSON Schema of 'type: \"object\"', with properties"
    if schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
        return "schema must not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level"
    if "claude" in name and not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema["properties"]):
        return "Property keys should match pattern"
    if "nova" in name and schema.keys() - {"type", "properties", "required"}:
        return "only three fields are supported at the top level"
    for part in parts(schema):
        if any(re.search(r"\[[^]]*\[|\\p", x) for x in (part.get("pattern", ""), *part.get("patternProperties", ()))):
            return 'is not a "regex"'
        if "$ref" in part:
            return "references are not supported"
        if "array" in part.get("type", ()) and "items" not in part:
            return "array schema missing items"
        if set(part.get("required", ())) - part.get("properties", {}).keys():
            return "requires unspecified property"
    return None


@pytest.fixture
def vendors(home, model, monkeypatch):
    for name, provider in CATALOGUE.items():
        home.provider(name, base_url=model.url, prices={"input": 0, "output": 0})
        if provider.api_key_env:
            home.env[provider.api_key_env] = f"made-up-key-of-{name}"
    usual = wires.objection

    def objection(request, model):
        name = request.body.get("model", request.path)
        refusals = (refusal(name, schema) for _, schema in declared(request.body).values())
        return usual(request, model) or next(filter(None, refusals), None)

    monkeypatch.setattr(wires, "objection", objection)


@pytest.fixture(params=["host", "mcp"])
def offer(request, workspace):
    """The fields of a session that has the tools, and the tools by the names that the model knows."""
    if request.param == "host":
        return {"tools": [{"name": name, "parameters": tool[0]} for name, tool in TOOLS.items()]}, TOOLS
    (workspace / "schemas.json").write_text(json.dumps({name: tool[0] for name, tool in SERVERS_TOOLS.items()}))
    return {"mcpServers": {"s": plain("s", "given")}}, {f"mcp__s__{name}": x for name, x in SERVERS_TOOLS.items()}


def start(host, fields, **more):
    host.new_session(mode="full", **fields, **more)
    if "mcpServers" in fields:
        eventually(lambda: statuses(host) == {"s": "ready"}, "the server")


def test_every_vendor_takes_every_tool_and_the_model_is_told_the_rest(vendors, host, model, offer):
    fields, tools = offer
    for name in MODELS:
        start(host, fields, model=name)
        for _ in range(2):
            model.answers(CATALOGUE[name.partition("/")[0]].wire, "Hello")
            assert host.run("Hi")["status"] == "completed", (name, model.refused)
        sent = declared(model.last.body)
        assert json.dumps(sent) == json.dumps(declared(model.requests[-2].body))
        for tool, (schema, fitting, _, words) in tools.items():
            description, parameters = sent[tool]
            assert Draft7Validator(parameters).is_valid(fitting), (name, tool)
            told = "\n".join([description, *(part.get("description", "") for part in parts(parameters))])
            assert words in told, (name, tool)
            assert all(key in parameters["properties"] or key in told for key in schema.get("properties", ()))


def test_calls_are_checked_against_the_whole_schema(host, model, offer):
    fields, tools = offer
    start(host, fields)
    for name, (_, fitting, unfitting, _) in tools.items():
        model.calls(name, unfitting).calls(name, fitting).says("Done.")
        run_id = host.submit("Go")
        if "tools" in fields:
            host.request("tool.respond", toolId=host.until("tool", runId=run_id, answeredBy="host")["id"], output="ok")
        host.ending(run_id)
        refused, taken = host.records("tool", runId=run_id)
        assert "Bad arguments" in refused["output"], name
        assert (taken["status"], taken["input"]) == ("succeeded", fitting), name


def test_references_that_multiply_give_a_bounded_schema(host, model):
    levels = {f"L{n}": takes(**{name: {"$ref": f"#/$defs/L{n + 1}"} for name in "abcdefgh"}) for n in range(40)}
    schema = {"$ref": "#/$defs/L0", "$defs": levels | {"L40": TEXT}}
    host.new_session(tools=[{"name": "deep", "parameters": schema}])
    model.says("Hello.")
    assert host.run("Hi")["status"] == "completed"
    assert set(declared(model.last.body)["deep"][1]["properties"]) == set("abcdefgh")
    assert len(model.last.raw) < 500_000
