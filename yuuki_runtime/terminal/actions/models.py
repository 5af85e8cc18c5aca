"""Providers, keys, models and modes."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import cast

from yuuki_runtime.language import N_, _, translated
from yuuki_runtime.protocol.commands import KeyList, ModelList
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.figures import short
from yuuki_runtime.protocol.results import Alternative, Keys, KeyStatus, ListedProvider, ModelListing
from yuuki_runtime.protocol.values import word
from yuuki_runtime.protocol.wording import MODES, REASONING_LEVELS
from yuuki_runtime.system import extras
from yuuki_runtime.terminal.drawing.lines import prose
from yuuki_runtime.terminal.drawing.styles import BAD, FAINT, WARNING
from yuuki_runtime.terminal.ui import Ui
from yuuki_runtime.terminal.widgets.panel import Option
from yuuki_runtime.terminal.widgets.sheet import Sheet, matching

# A slip of the finger must not reach `full`.
_NEXT_MODE = {"ask": "auto", "auto": "plan"}
_WELCOME = N_("Yuuki needs a model. Choose who provides it; /model changes it later.")


async def first_start(ui: Ui) -> None:
    if ui.tabs.in_force.model or ui.tabs.settings_error:
        return
    if ui.tabs.can("key.list") and not any(key.source for key in (await _keys(ui)).values()):
        await _set_up(ui, _("Welcome to Yuuki"), _(_WELCOME))


async def choose_model(ui: Ui, name: str) -> None:
    """A model that is named holds for the session. One that is picked also becomes the default."""
    await (ui.tabs.choose(model=name) if name else _set_up(ui, _("Provider"), ""))


async def set_key(ui: Ui, _argument: str) -> None:
    keys = await _keys(ui)
    providers = [provider for provider in await _providers(ui) if provider.name in keys]
    provider = await ui.ask(Sheet(_("Enter a key for"), [_provider_option(each, keys) for each in providers]))
    if provider:
        await _enter_key(ui, provider)


async def choose_mode(ui: Ui, mode: str) -> None:
    if mode and mode not in MODES:
        message = _("There is no mode {mode!r}. Use one of {modes}.")
        raise YuukiError("invalid_command", message.format(mode=mode, modes=_(", ").join(MODES)))
    if mode := mode or await ui.ask(Sheet(_("Mode"), _named_options(MODES), start=ui.tabs.in_force.mode)):
        await ui.tabs.choose(mode=mode)


async def choose_reasoning(ui: Ui, level: str) -> None:
    if level and level not in REASONING_LEVELS:
        message = _("There is no level {level!r}. Use one of {levels}.")
        raise YuukiError("invalid_command", message.format(level=level, levels=_(", ").join(REASONING_LEVELS)))
    options = _named_options(REASONING_LEVELS)
    sheet = Sheet(_("Reasoning in this session"), options, start=ui.tabs.in_force.reasoning)
    if level := level or await ui.ask(sheet):
        await ui.tabs.choose(reasoning=level)


async def next_mode(ui: Ui, _argument: str) -> None:
    await ui.tabs.choose(mode=_NEXT_MODE.get(ui.tabs.in_force.mode or "", "ask"))


def _named_options(choices: Mapping[str, Alternative]) -> list[Option]:
    """Beside a translated name stands the one that commands and flags take."""
    return [
        Option(name, word(name), _(does.description), name * (word(name) != name)) for name, does in choices.items()
    ]


async def _set_up(ui: Ui, title: str, about: str) -> None:
    providers, current = await _providers(ui), (ui.tabs.in_force.model or "").partition("/")[0]
    start = next((provider for provider in providers if provider.name == current), None)
    while True:
        keys = await _keys(ui)
        options = [_provider_option(provider, keys) for provider in providers]
        options.append(Option("another", _("another server"), _("any OpenAI-compatible address")))
        if not (provider := await ui.ask(Sheet(title, options, about=about, start=start))):
            return
        if provider == "another":
            if not (provider := await _add_server(ui, providers)):
                continue
            providers = await _providers(ui)
        if name := await _model_of(ui, provider):
            await _make_default(ui, f"{provider.name}/{name}")
            return
        start = provider


async def _add_server(ui: Ui, known: list[ListedProvider]) -> ListedProvider | None:
    name, address, problem = "", "", ""
    while name := await _enter(ui, _("A name for the server"), "lab", text=name, problem=problem):
        if any(provider.name == name for provider in known):
            problem = _("There is already a provider named {name}.").format(name=name)
            continue
        title = _("Address of {name}").format(name=name)
        if not (address := await _enter(ui, title, "http://localhost:8000/v1", text=address)):
            break
        try:
            await ui.client.request("settings.save", settings={"providers": {name: {"base_url": address}}})
        except YuukiError as error:
            problem = translated(error.message)
        else:
            return next(provider for provider in await _providers(ui) if provider.name == name)
    return None


async def _model_of(ui: Ui, provider: ListedProvider) -> str | None:
    """Listing the models also tries the key."""
    ui.say(_("Asking {name} for its models…").format(name=_label(provider)), FAINT)
    try:
        models, error = (await ui.client.call(ModelList(provider=provider.name), ModelListing)).models, None
    except YuukiError as refusal:
        models, error = [], refusal
    ui.remark = None
    if error and error.code in ("missing_key", "auth") and provider.name in await _keys(ui):
        has_key = await _enter_key(ui, provider, error.message if error.code == "auth" else "")
        return await _model_of(ui, provider) if has_key else None
    windows = {model.id: short(model.context_window) if model.context_window else "" for model in models}
    names = dict.fromkeys(filter(None, [provider.default_model, *windows]))
    options = [Option(x, x, _("default") * (x == provider.default_model), windows.get(x, "")) for x in names]

    async def search(query: str) -> Sequence[Option]:
        typed = [Option(query.strip(), query.strip(), _("as typed"))] if query.strip() not in ("", *windows) else []
        return [*matching(options, query), *typed]

    about = prose(translated(error), ui.line_width, BAD) if error else ""
    if provider.wire is None:
        about = _("It runs on this machine, needs Yuuki's `local` extra, and is downloaded at the first prompt.")
        if ui.same_installation and not find_spec("mistralrs"):
            missing = _("The `local` extra is not installed. Run:\n{local}").format(local=extras.command_for("local"))
            about = prose(missing, ui.line_width, WARNING)
    title = _("Model from {name}").format(name=_label(provider))
    return cast(str | None, await ui.ask(Sheet(title, search, about=about, placeholder=_("Filter, or type any name"))))


async def _enter(ui: Ui, title: str, placeholder: str, *, text: str, problem: str = "") -> str:
    """Escape gives no text."""
    about = prose(problem, ui.line_width, BAD) if problem else ""
    return str(await ui.ask(Sheet(title, about=about, placeholder=placeholder, text=text)) or "").strip()


async def _enter_key(ui: Ui, provider: ListedProvider, problem: str = "") -> bool:
    title = _("API key for {name}").format(name=_label(provider))
    about = prose(_("It is stored in the system's keyring, or else in Yuuki's vault."), ui.line_width, FAINT)
    about += prose(problem, ui.line_width, BAD) if problem else []
    if key := await ui.ask(Sheet(title, about=about, placeholder=_("Paste it here"), secret=True)):
        try:
            stored = await ui.client.request("key.set", provider=provider.name, key=key)
        except YuukiError as error:
            return await _enter_key(ui, provider, translated(error.message))
        ui.say(_("The key for {name} is in the {store}.").format(name=provider.name, store=word(stored["stored"])))
    return bool(key)


async def _make_default(ui: Ui, model: str) -> None:
    await ui.tabs.choose(model=model)
    ui.tabs.choices.model = model
    await ui.client.request("settings.save", settings={"model": model})
    await ui.tabs.read_settings()
    ui.say(_("{model} is now your default model.").format(model=model))


async def _providers(ui: Ui) -> list[ListedProvider]:
    return (await ui.client.call(ModelList(), ModelListing)).providers


async def _keys(ui: Ui) -> dict[str, KeyStatus]:
    return {key.provider: key for key in (await ui.client.call(KeyList(), Keys)).keys}


def _provider_option(provider: ListedProvider, keys: dict[str, KeyStatus]) -> Option:
    source = keys[provider.name].source if provider.name in keys else None
    detail = provider.base_url or _("a small model on this machine, with no key")
    if provider.label:
        detail = f"{provider.name} · {detail}"
    return Option(provider, _label(provider), detail, _("key: {source}").format(source=word(source)) if source else "")


def _label(provider: ListedProvider) -> str:
    return provider.label or provider.name
