"""Providers, keys, models and modes."""

from collections.abc import Sequence
from importlib.util import find_spec

from yuuki_runtime.protocol.commands import KeyList, ModelList
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.results import Keys, KeyStatus, ListedProvider, ModelListing
from yuuki_runtime.system import extras
from yuuki_runtime.terminal.drawing.formatting import short
from yuuki_runtime.terminal.drawing.lines import BAD, FAINT, WARNING, prose
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet, matching

_MODES = {
    "plan": "Reads, and changes nothing",
    "ask": "Asks before edits and commands",
    "auto": "Edits the workspace, and runs commands in the sandbox",
    "full": "Runs everything with your rights, and never asks",
}
# A slip of the finger must not reach `full`.
_NEXT_MODE = {"ask": "auto", "auto": "plan"}
_ANOTHER = Option("another", "another server", "any OpenAI-compatible address")
_WELCOME = "Yuuki needs a model. Choose who provides it; /model changes it later."


async def first_start(ui: Ui) -> None:
    if ui.tabs.in_force.model or ui.tabs.settings_error:
        return
    if ui.tabs.can("key.list") and not any(key.source for key in (await _keys(ui)).values()):
        await _set_up(ui, "Welcome to Yuuki", _WELCOME)


async def choose_model(ui: Ui, name: str) -> None:
    """A model that is named holds for the session. One that is picked also becomes the default."""
    await (ui.tabs.choose(model=name) if name else _set_up(ui, "Provider", ""))


async def set_key(ui: Ui, _: str) -> None:
    keys = await _keys(ui)
    providers = [provider for provider in await _providers(ui) if provider.name in keys]
    provider = await ui.ask(Sheet("Enter a key for", [_provider_option(each, keys) for each in providers]))
    if provider:
        await _enter_key(ui, provider)


async def choose_mode(ui: Ui, mode: str) -> None:
    options = [Option(name, name, does) for name, does in _MODES.items()]
    if mode and mode not in _MODES:
        raise YuukiError("invalid_command", f"There is no mode {mode!r}. Use one of {', '.join(_MODES)}.")
    if mode := mode or await ui.ask(Sheet("Mode", options, start=ui.tabs.in_force.mode)):
        await ui.tabs.choose(mode=mode)


async def next_mode(ui: Ui, _: str) -> None:
    await ui.tabs.choose(mode=_NEXT_MODE.get(ui.tabs.in_force.mode or "", "ask"))


async def _set_up(ui: Ui, title: str, about: str) -> None:
    providers, current = await _providers(ui), (ui.tabs.in_force.model or "").partition("/")[0]
    start = next((provider for provider in providers if provider.name == current), None)
    while True:
        keys = await _keys(ui)
        options = [_provider_option(provider, keys) for provider in providers]
        if not (provider := await ui.ask(Sheet(title, [*options, _ANOTHER], about=about, start=start))):
            return
        if provider == _ANOTHER.value:
            if not (provider := await _add_server(ui, providers)):
                continue
            providers = await _providers(ui)
        if name := await _model_of(ui, provider):
            await _make_default(ui, f"{provider.name}/{name}")
            return
        start = provider


async def _add_server(ui: Ui, known: list[ListedProvider]) -> ListedProvider | None:
    name, address, problem = "", "", ""
    while True:
        about = prose(problem, ui.line_width, BAD) if problem else ""
        name = await ui.ask(Sheet("A name for the server", about=about, placeholder="lab", text=name))
        if not (name := (name or "").strip()):
            return None
        if any(provider.name == name for provider in known):
            problem = f"There is already a provider named {name}."
            continue
        address = await ui.ask(Sheet(f"Address of {name}", placeholder="http://localhost:8000/v1", text=address))
        if not (address := (address or "").strip()):
            return None
        try:
            await ui.client.request("settings.save", settings={"providers": {name: {"base_url": address}}})
        except YuukiError as error:
            problem = error.message
        else:
            return next(provider for provider in await _providers(ui) if provider.name == name)


async def _model_of(ui: Ui, provider: ListedProvider) -> str | None:
    """Listing the models also tries the key."""
    models, problem = [], ""
    while True:
        ui.say(f"Asking {provider.name} for its models…", FAINT)
        try:
            models = (await ui.client.call(ModelList(provider=provider.name), ModelListing)).models
        except YuukiError as error:
            ui.remark = None
            if error.code in ("missing_key", "auth") and provider.name in await _keys(ui):
                if await _enter_key(ui, provider, error.message if error.code == "auth" else ""):
                    continue
                return None
            problem = error.message
        break
    ui.remark = None
    windows = {model.id: model.context_window for model in models}
    options = [
        Option(
            name, name, "default" * (name == provider.default_model), short(size) if (size := windows.get(name)) else ""
        )
        for name in dict.fromkeys(filter(None, [provider.default_model, *windows]))
    ]

    async def search(query: str) -> Sequence[Option]:
        typed = [Option(query.strip(), query.strip(), "as typed")] if query.strip() not in ("", *windows) else []
        return [*matching(options, query), *typed]

    about = prose(problem, ui.line_width, BAD) if problem else ""
    if provider.wire is None:
        about = "It runs on this machine, needs Yuuki's `local` extra, and is downloaded at the first prompt."
        if ui.same_installation and not find_spec("mistralrs"):
            missing = f"The `local` extra is not installed. Run:\n{extras.command_for('local')}"
            about = prose(missing, ui.line_width, WARNING)
    chosen: str | None = await ui.ask(
        Sheet(f"Model from {provider.name}", search, about=about, placeholder="Filter, or type any name")
    )
    return chosen


async def _enter_key(ui: Ui, provider: ListedProvider, problem: str = "") -> bool:
    about = prose("It is stored in the system's keyring, or else in Yuuki's vault.", ui.line_width, FAINT)
    while True:
        shown = [*about, *(prose(problem, ui.line_width, BAD) if problem else [])]
        key = await ui.ask(Sheet(f"API key for {provider.name}", about=shown, placeholder="Paste it here", secret=True))
        if not key:
            return False
        try:
            stored = await ui.client.request("key.set", provider=provider.name, key=key)
        except YuukiError as error:
            problem = error.message
        else:
            ui.say(f"The key for {provider.name} is in the {stored['stored']}.")
            return True


async def _make_default(ui: Ui, model: str) -> None:
    await ui.tabs.choose(model=model)
    ui.tabs.choices.model = model
    await ui.client.request("settings.save", settings={"model": model})
    await ui.tabs.read_settings()
    ui.say(f"{model} is now your default model.")


async def _providers(ui: Ui) -> list[ListedProvider]:
    return (await ui.client.call(ModelList(), ModelListing)).providers


async def _keys(ui: Ui) -> dict[str, KeyStatus]:
    return {key.provider: key for key in (await ui.client.call(KeyList(), Keys)).keys}


def _provider_option(provider: ListedProvider, keys: dict[str, KeyStatus]) -> Option:
    source = keys[provider.name].source if provider.name in keys else None
    detail = provider.base_url or "a small model on this machine, with no key"
    return Option(provider, provider.name, detail, f"key: {source}" if source else "")
