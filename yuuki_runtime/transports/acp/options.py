"""A session as an editor lists it, and what the editor may choose for it: its mode, its model and its commands."""

from contextlib import suppress
from datetime import UTC, datetime

from yuuki_runtime.language import N_
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.wording import MODES
from yuuki_runtime.transports.acp.peers import EngineClient, Json

COMPACT = {"name": "compact", "description": N_("Summarise the session, to make room in the context.")}


def settings(session: Json, models: list[str]) -> Json:
    """Both ways in which an editor may offer them."""
    modes = [{"id": mode, "name": words.name, "description": words.description} for mode, words in MODES.items()]
    state = {"currentModeId": session["mode"], "availableModes": modes}
    return {"modes": state, "configOptions": config_options(session, models)}


def config_options(session: Json, models: list[str]) -> list[Json]:
    modes = [{"value": mode, "name": words.name, "description": words.description} for mode, words in MODES.items()]
    options = [_select("mode", N_("Mode"), session["mode"], modes)]
    if model := session["model"]:
        choices = [{"value": name, "name": name} for name in sorted({model, *models})]
        options.append(_select("model", N_("Model"), model, choices))
    return options


async def known_models(client: EngineClient) -> list[str]:
    """The settings' model, those of recent sessions, and the default of each provider with a key. No network."""
    settings, recent, listing = [await client.request(op) for op in ("settings.get", "session.list", "model.list")]
    models = [(settings.get("effective") or {}).get("model"), *(session["model"] for session in recent["sessions"])]
    with suppress(YuukiError):
        keyed = {key["provider"] for key in (await client.request("key.list"))["keys"] if key["source"]}
        usable = (each for each in listing["providers"] if each["name"] in keyed and each.get("defaultModel"))
        models += [f"{provider['name']}/{provider['defaultModel']}" for provider in usable]
    return [model for model in models if model]


async def commands(client: EngineClient, session_id: str) -> list[Json]:
    try:
        listed = (await client.request("command.list", sessionId=session_id))["commands"]
    except YuukiError:
        # The first prompt will meet the same trouble, and report it.
        return [COMPACT]
    own = [
        {"name": each["name"], "description": each["description"]}
        | ({"input": {"hint": each["argumentHint"]}} if each.get("argumentHint") else {})
        for each in listed
    ]
    return own if any(each["name"] == "compact" for each in own) else [COMPACT, *own]


def _select(name: str, label: str, current: str, choices: list[Json]) -> Json:
    option = {"id": name, "name": label, "category": name, "type": "select"}
    return option | {"currentValue": current, "options": choices}


def heading(session: Json) -> Json:
    updated = datetime.fromtimestamp(session["times"]["updated"] / 1000, UTC)
    return {"title": session["title"] or None, "updatedAt": updated.isoformat(timespec="milliseconds")}


def listed(session: Json) -> Json:
    return {"sessionId": session["id"], "cwd": session["workspace"], **heading(session)}
