"""The built-in providers, and which provider a model's name means."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import chain
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from yuuki_runtime.config.credentials import CredentialError, credentials_of, key_variable
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.settings import REGION, Prices, Reasoning, Settings
from yuuki_runtime.language import N_, current_language, message_of
from yuuki_runtime.protocol.errors import YuukiError
from yuuki_runtime.protocol.limits import MIB
from yuuki_runtime.providers import dialects
from yuuki_runtime.system import extras

LOCAL = "local"
LOCAL_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


class Provider(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    # What people call it.
    label: str | None = None
    base_url: str
    wire: str = "openai-chat"
    # With `api_key_env` a key is required. With only `other_key_envs` it is optional.
    api_key_env: str | None = None
    other_key_envs: tuple[str, ...] = ()
    default_model: str | None = None
    context_window: int | None = None
    max_output_tokens: int | None = None
    # Sent without a `max_output_tokens`, where the vendor's own default is far below what the model can write.
    usual_output_tokens: int | None = None
    images: bool = True
    # The most that one request may have. Where a vendor states no limit, these are Anthropic's.
    max_request_bytes: int = 32_000_000
    max_images: int = 100
    reasoning: Reasoning | None = None
    auth: Literal["api_key", "aws", "chatgpt"] = "api_key"
    # The OAuth server, for a provider that one signs in to.
    issuer: str | None = None
    # Fills `{region}` in the base URL.
    region: str | None = None
    # Its id in genai-prices, and prices in US dollars that go before the library's.
    price_list: str | None = None
    prices: Prices | None = None
    # A user may change `wire`, so a provider can have both.
    chat: dialects.Chat = dialects.CHAT
    responses: dialects.Responses = dialects.RESPONSES
    # Other values of these fields for the models that a pattern finds. The user's settings still win.
    exceptions: dict[str, dict[str, Any]] = {}
    # Where it lists its models, unless that is under the base URL.
    listing_url: str | None = None
    # What to do about an error code, where the usual advice would mislead.
    remedies: dict[str, str] = {}
    # Whose web search API it has, and the hosts that are known to serve it.
    search: str | None = None
    search_hosts: tuple[str, ...] = ()
    # The header for the key, if it is not the wire's.
    key_header: str | None = None
    # The same vendor's provider in or outside mainland China. Neither takes the other's keys.
    other_region: str | None = None
    # Not built in at 0.1.0, so settings may have a provider of the user's own under its name.
    newer: bool = False

    @property
    def key_variables(self) -> tuple[str, ...]:
        return (self.api_key_env, *self.other_key_envs) if self.api_key_env else self.other_key_envs


_DASHSCOPE = Provider(
    name="dashscope",
    label=N_("Alibaba DashScope, international"),
    base_url="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    other_region="dashscope-cn",
    api_key_env="DASHSCOPE_API_KEY",
    default_model="qwen3.8-max",
    max_request_bytes=6 * MIB,
    max_images=250,
    chat=dialects.DASHSCOPE,
    exceptions={
        r"^qwen((3\.[78]|4)-max|(3\.[5-8]|3-coder)-(plus|flash))": {"context_window": 991_808},
        "^qwen3-max": {"context_window": 258_048},
    },
)
# genai-prices has none for DashScope. These models have one price, however long the input is.
_DASHSCOPE_PRICES = {
    "^qwen4-max$": {"prices": Prices(input=1.5, cached_input=0.075, output=4.5)},
    r"^qwen3\.8-max$": {"prices": Prices(input=2, cached_input=0.25, output=6)},
    r"^qwen3\.8-flash$": {"prices": Prices(input=0.15, cached_input=0.016, output=0.47)},
}
_ZHIPU = Provider(
    name="zhipu",
    label=N_("Zhipu Z.ai, international"),
    base_url="https://api.z.ai/api/paas/v4",
    other_region="zhipu-cn",
    api_key_env="ZAI_API_KEY",
    other_key_envs=("ZHIPUAI_API_KEY", "ZHIPU_API_KEY"),
    default_model="glm-5.3",
    price_list="zai",
    search="zhipu",
    search_hosts=("api.z.ai", "open.bigmodel.cn"),
    images=False,
    chat=dialects.GLM,
    exceptions={
        r"^glm-(4|5(\.[12])?($|[-v]))": {"chat": dialects.OLDER_GLM},
        r"^glm-([\d.]+v|5\.3-flash|5\.4)": {"images": True},
        r"^glm-5\.[2-4]": {"context_window": 1_000_000},
    },
)
_MOONSHOT = Provider(
    name="moonshot",
    label=N_("Kimi (Moonshot), international"),
    base_url="https://api.moonshot.ai/v1",
    other_region="moonshot-cn",
    newer=True,
    api_key_env="MOONSHOT_API_KEY",
    default_model="kimi-k3.1-pro",
    price_list="moonshotai",
    chat=dialects.KIMI,
    exceptions={
        "^kimi-k3": {"context_window": 1_048_576},
        r"^kimi-k2\.[56]": {"chat": dialects.KIMI_K2},
        r"^kimi-k2\.": {"context_window": 262_144, "chat": dialects.KIMI_WITHOUT_SWITCH},
        "^(kimi-k2-|moonshot-v1)(?!.*vision)": {"images": False, "chat": dialects.KIMI_WITHOUT_SWITCH},
    },
)
_MINIMAX = Provider(
    name="minimax",
    label=N_("MiniMax, international"),
    base_url="https://api.minimax.io/v1",
    other_region="minimax-cn",
    newer=True,
    api_key_env="MINIMAX_API_KEY",
    default_model="MiniMax-M4",
    price_list="minimax",
    chat=dialects.MINIMAX,
    exceptions={
        "^minimax-m2": {"context_window": 204_800, "images": False, "chat": dialects.MINIMAX_M2},
        "^minimax-m3($|-)": {"chat": dialects.MINIMAX_M3},
        "^minimax-m[34]": {"context_window": 1_000_000},
    },
)


def _mainland(abroad: Provider, label: str, host: str, price_list: str | None = None) -> Provider:
    """It charges other prices, in yuan. Its variable is its own, since one that served both would mix up the keys."""
    return replace(
        abroad,
        name=f"{abroad.name}-cn",
        label=label,
        base_url=urlsplit(abroad.base_url)._replace(netloc=host).geturl(),
        other_region=abroad.name,
        newer=True,
        api_key_env=f"{abroad.name.upper()}_CN_API_KEY",
        other_key_envs=(),
        price_list=price_list,
    )


def _openai_efforts(dialect: dialects.Responses) -> dict[str, dict[str, Any]]:
    """OpenAI refuses an effort that the model lacks."""
    efforts = {
        r"^(o\d|gpt-5($|-)|gpt-5\.1-codex)": ("low", "high"),
        r"^gpt-5\.1": ("none", "high"),
        r"^gpt-5\.[2-5]": ("none", "xhigh"),
        r"^gpt-6(\.\d+-sol|.*-(astra|rosalind))": ("low", "max"),
    }
    return {
        pattern: {"responses": replace(dialect, reasoning=dialects.openai_switch(*ends))}
        for pattern, ends in efforts.items()
    }


# In the order in which they become the default. One without a `default_model` never does.
CATALOGUE = {
    provider.name: provider
    for provider in (
        Provider(
            name="deepseek",
            label="DeepSeek",
            base_url="https://api.deepseek.com",
            api_key_env="DEEPSEEK_API_KEY",
            default_model="deepseek-flash",
            context_window=1_000_000,
            price_list="deepseek",
            max_request_bytes=48 * MIB,
            max_images=600,
            chat=dialects.DEEPSEEK,
            responses=dialects.DEEPSEEK_RESPONSES,
            exceptions={
                "^deepseek-v4-pro": {"images": False},
                "^deepseek-(flash|v4)": {"usual_output_tokens": 256_000},
            },
            search="deepseek",
            search_hosts=("api.deepseek.com",),
        ),
        Provider(
            name="openai",
            label="OpenAI",
            base_url="https://api.openai.com/v1",
            # Its Chat endpoint refuses tools while the model reasons.
            wire="openai-responses",
            api_key_env="OPENAI_API_KEY",
            default_model="gpt-6.2-sol",
            price_list="openai",
            search="openai",
            search_hosts=("api.openai.com",),
            max_request_bytes=50_000_000,
            max_images=500,
            chat=dialects.OPENAI_CHAT,
            responses=dialects.OPENAI,
            exceptions={"^(ft:)?gpt-[34]|chat": {"responses": dialects.NEVER_REASONS}}
            | _openai_efforts(dialects.OPENAI),
        ),
        Provider(
            name="anthropic",
            label="Anthropic",
            base_url="https://api.anthropic.com/v1",
            wire="anthropic",
            api_key_env="ANTHROPIC_API_KEY",
            default_model="claude-sonnet-5-6",
            price_list="anthropic",
            search="anthropic",
            search_hosts=("api.anthropic.com",),
        ),
        Provider(
            name="gemini",
            label="Google Gemini",
            base_url="https://generativelanguage.googleapis.com/v1beta",
            wire="gemini",
            api_key_env="GEMINI_API_KEY",
            other_key_envs=("GOOGLE_API_KEY",),
            default_model="gemini-3.8-flash",
            price_list="google",
            search="gemini",
            search_hosts=("generativelanguage.googleapis.com",),
            max_request_bytes=20_000_000,
            max_images=900,
        ),
        _mainland(_DASHSCOPE, N_("Alibaba DashScope, mainland China"), "dashscope.aliyuncs.com"),
        replace(_DASHSCOPE, exceptions=_DASHSCOPE.exceptions | _DASHSCOPE_PRICES),
        _mainland(_ZHIPU, N_("Zhipu BigModel, mainland China"), "open.bigmodel.cn", price_list="zhipuai"),
        _ZHIPU,
        Provider(
            name="openrouter",
            label="OpenRouter",
            base_url="https://openrouter.ai/api/v1",
            api_key_env="OPENROUTER_API_KEY",
            default_model="openrouter/auto",
            price_list="openrouter",
            chat=dialects.OPENROUTER,
            exceptions={
                "anthropic/": {"chat": dialects.OPENROUTER_CLAUDE},
                "deepseek/": {"chat": dialects.OPENROUTER_DEEPSEEK},
            },
        ),
        Provider(
            name="xai",
            label="xAI",
            base_url="https://api.x.ai/v1",
            api_key_env="XAI_API_KEY",
            default_model="grok-4.7",
            price_list="x-ai",
            chat=dialects.XAI,
            responses=dialects.XAI_RESPONSES,
        ),
        Provider(
            name="groq",
            label="Groq",
            base_url="https://api.groq.com/openai/v1",
            api_key_env="GROQ_API_KEY",
            default_model="openai/gpt-oss-120b",
            price_list="groq",
            max_images=3,
            exceptions={
                "gpt-oss": {"chat": dialects.ALWAYS_REASONS, "images": False},
                "^qwen/": {"chat": dialects.GROQ_QWEN},
            },
        ),
        Provider(
            name="bedrock",
            label="Amazon Bedrock",
            base_url="https://bedrock-runtime.{region}.amazonaws.com",
            wire="bedrock",
            auth="aws",
            region="us-east-1",
            api_key_env="AWS_BEARER_TOKEN_BEDROCK",
            default_model="global.anthropic.claude-sonnet-5-5",
            price_list="aws",
            max_request_bytes=20_000_000,
            max_images=20,
            listing_url="https://bedrock.{region}.amazonaws.com",
            remedies={"auth": N_("Check the Bedrock API key or the AWS credentials, and their access in this region.")},
        ),
        _mainland(_MOONSHOT, N_("Kimi (Moonshot), mainland China"), "api.moonshot.cn"),
        _MOONSHOT,
        _mainland(_MINIMAX, N_("MiniMax, mainland China"), "api.minimaxi.com"),
        _MINIMAX,
        Provider(
            name="chatgpt",
            label="ChatGPT",
            base_url="https://api.openai.com/v1",
            wire="openai-responses",
            auth="chatgpt",
            issuer="https://auth.openai.com",
            context_window=272_000,
            max_request_bytes=50_000_000,
            max_images=500,
            responses=dialects.CHATGPT,
            exceptions=_openai_efforts(dialects.CHATGPT),
            remedies={
                "auth": N_("Sign in again with `yuuki auth login`."),
                "quota": N_("See the plan's limits at https://chatgpt.com/settings/usage, or use another provider."),
            },
        ),
        Provider(
            name="ollama", label="Ollama", base_url="http://localhost:11434/v1", other_key_envs=("OLLAMA_API_KEY",)
        ),
        Provider(
            name="vllm",
            label="vLLM",
            base_url="http://localhost:8000/v1",
            other_key_envs=("VLLM_API_KEY",),
            chat=dialects.TEMPLATE,
        ),
        Provider(
            name="sglang",
            label="SGLang",
            base_url="http://localhost:30000/v1",
            other_key_envs=("SGLANG_API_KEY",),
            chat=dialects.TEMPLATE,
        ),
        Provider(
            name="llamacpp",
            label="llama.cpp",
            base_url="http://localhost:8080/v1",
            other_key_envs=("LLAMA_API_KEY",),
            chat=dialects.TEMPLATE,
        ),
    )
}

_SEARCH_SERVICES = {
    "searxng": Provider(name="searxng", base_url="", other_key_envs=("SEARXNG_API_KEY",)),
    "brave": Provider(
        name="brave",
        base_url="https://api.search.brave.com/res/v1",
        api_key_env="BRAVE_API_KEY",
        key_header="x-subscription-token",
    ),
    "tavily": Provider(name="tavily", base_url="https://api.tavily.com", api_key_env="TAVILY_API_KEY"),
    "bocha": Provider(name="bocha", base_url="https://api.bochaai.com/v1", api_key_env="BOCHA_API_KEY"),
}

# For a provider of the user's own, which may be a gateway to any vendor.
_GATEWAY = {"deepseek": {"chat": dialects.DEEPSEEK_GATEWAY}}


def _is_elsewhere(entry: Provider, stated: dict[str, Any]) -> bool:
    """Whether the settings move a provider that has regions away from its own region's host."""
    host = urlsplit(entry.base_url).netloc
    return bool(entry.other_region) and stated.get("base_url", entry.base_url).lower().split("/")[2] != host


def _profile_region() -> Iterator[str]:
    """Read without botocore, which a Bedrock API key does not need."""
    from configparser import Error, RawConfigParser

    profile = os.environ.get("AWS_PROFILE") or os.environ.get("AWS_DEFAULT_PROFILE") or "default"
    config = RawConfigParser(strict=False)
    with suppress(Error, UnicodeError):
        config.read(os.path.expanduser(os.environ.get("AWS_CONFIG_FILE") or "~/.aws/config"), "utf-8-sig")
        for section in f"profile {profile}", *["default"] * (profile == "default"):
            yield config.get(section, "region", fallback="")


def _adjusted(entry: Provider, model: str, stated: dict[str, Any]) -> Provider:
    if "api_key_env" in stated:
        stated["other_key_envs"] = ()
    if _is_elsewhere(entry, stated):
        stated = {"label": None, "other_region": None, "prices": None} | stated
    if entry.region:
        ambient = (os.environ.get(name, "") for name in ("AWS_REGION", "AWS_DEFAULT_REGION"))
        # It becomes part of the host that gets the key.
        named = (name for name in chain(ambient, _profile_region()) if re.fullmatch(REGION, name))
        stated["region"] = stated.get("region") or next(named, entry.region)
        if "base_url" in stated:
            stated["listing_url"] = None
        for field in "base_url", "listing_url":
            stated.setdefault(field, getattr(entry, field).format(region=stated["region"]))
    for pattern, fields in entry.exceptions.items() if model else ():
        if re.search(pattern, model.lower()):
            stated = fields | stated
    return replace(entry, **stated)


def find_provider(name: str, settings: Settings, settings_file: object, model: str = "") -> Provider:
    table = msgspec.structs.asdict(settings.providers[name]) if name in settings.providers else {}
    stated: dict[str, Any] = {"reasoning": settings.reasoning} | {
        key: value for key, value in table.items() if value is not None
    }
    entry = CATALOGUE.get(name)
    if entry and entry.newer and "base_url" in stated:
        # The user's own keeps its key, and never becomes the default. At the vendor's host it gains the dialect.
        entry = None if _is_elsewhere(entry, stated) else replace(entry, api_key_env=None, default_model=None)
    if entry:
        return _adjusted(entry, model, stated)
    if not table:
        known = ", ".join(dict.fromkeys([*settings.providers, *CATALOGUE, LOCAL]))
        remedy = N_("Use one of {known}, or add [providers.{name}] with a base_url to {settings_file}.").format(
            known=known, name=name, settings_file=settings_file
        )
        raise YuukiError(
            "unknown_provider", N_("There is no provider {name!r}. {remedy}").format(name=name, remedy=remedy)
        )
    if "base_url" not in stated:
        remedy = N_('Add it, as an address like "https://host/v1".')
        raise YuukiError(
            "bad_settings",
            N_("{settings_file}: `providers.{name}.base_url` is missing. {remedy}").format(
                settings_file=settings_file, name=name, remedy=remedy
            ),
        )
    return _adjusted(Provider(name=name, base_url="", exceptions=_GATEWAY), model, stated)


def provider_names(settings: Settings) -> list[str]:
    """In the order in which to offer them: for a Chinese reader, those in mainland China come first."""
    if current_language() == "zh":
        first = ["deepseek", *(name for name in CATALOGUE if name.endswith("-cn"))]
    else:
        first = [each for name in CATALOGUE for each in (name.removesuffix("-cn"), name)]
    return list(dict.fromkeys([*first, *CATALOGUE, *settings.providers]))


def resolve(model: str, settings: Settings, settings_file: object) -> tuple[Provider | None, str]:
    """The provider, None for the embedded one, and its own name for the model."""
    provider, _, name = model.partition("/")
    if not name:
        remedy = N_('Write it as provider/model, like "deepseek/deepseek-flash".')
        raise YuukiError(
            "unknown_provider", N_("The model {model!r} names no provider. {remedy}").format(model=model, remedy=remedy)
        )
    if provider == LOCAL and LOCAL not in settings.providers:
        return None, name
    return find_provider(provider, settings, settings_file, name), name


def search_service(settings: Settings) -> Provider | None:
    """The one that the user has chosen, if any."""
    if not (entry := _SEARCH_SERVICES.get(settings.search.service or "")):
        return None
    base_url = (settings.search.base_url or entry.base_url).rstrip("/").removesuffix("/search")
    return replace(entry, base_url=base_url, search=entry.name)


def server_of(name: str, settings: Settings) -> str:
    """The server that gets the key of that name. Empty if nothing does."""
    entry = _SEARCH_SERVICES.get(name) if name not in settings.providers else None
    if entry and settings.search.service == name:
        entry = search_service(settings)
    with suppress(YuukiError):
        entry = entry or find_provider(name, settings, "")
    return server_at(entry) if entry else ""


def server_at(provider: Provider) -> str:
    """Its scheme, host and port."""
    # AWS takes the same credentials in each of its regions.
    address = urlsplit(provider.base_url.lower().replace(f".{provider.region}.amazonaws.com", ".amazonaws.com"))
    return address.netloc and f"{address.scheme}://{address.netloc.rpartition('@')[2]}"


def vendor_search(provider: Provider, settings: Settings) -> Provider | None:
    """Where the provider searches with the same key. A gateway may not, so there the user has to say so."""
    is_vendor = urlsplit(provider.base_url).hostname in provider.search_hosts
    if not provider.search or (settings.search.service or ("provider" if is_vendor else "off")) != "provider":
        return None
    if provider.search == "deepseek":
        root = re.sub(r"(/anthropic|/beta)?(/v1)?(/chat/completions|/responses|/messages)?/*$", "", provider.base_url)
        return replace(provider, wire="anthropic", base_url=f"{root}/anthropic/v1")
    return provider


def key_names(settings: Settings) -> set[str]:
    names = {entry.api_key_env for entry in settings.providers.values() if entry.api_key_env}
    return names.union(_built_in_key_names(), search.key_variables if (search := search_service(settings)) else ())


@cache
def _built_in_key_names() -> frozenset[str]:
    return frozenset(name for entry in CATALOGUE.values() for name in entry.key_variables)


def key_origin(home: Home, provider: Provider, variables: tuple[str, ...]) -> str | None:
    """Where its key would come from, in words. This never touches the keyring."""
    try:
        source = credentials_of(home).source(provider.name, variables)
    except CredentialError as error:
        raise YuukiError("key_storage", message_of(error)) from None
    if source == "environment":
        return N_("{variable} is set").format(variable=key_variable(variables))
    origins = {
        "host": N_("the host has supplied its key"),
        "keyring": N_("its key is in the keyring"),
        "vault": N_("its key is in the vault"),
    }
    return source and origins[source]


def default_model(settings: Settings, home: Home) -> tuple[str, str]:
    """The model to use when none is named, and why."""
    settings_file = home.settings_file
    for name in CATALOGUE:
        provider = find_provider(name, settings, settings_file)
        own_variable = (provider.api_key_env,) if provider.api_key_env else ()
        if provider.default_model and (why := key_origin(home, provider, own_variable)):
            return f"{name}/{provider.default_model}", why
    if find_spec("mistralrs"):
        return f"{LOCAL}/{LOCAL_MODEL}", N_("no provider's key is set")
    raise YuukiError(
        "no_model",
        N_(
            "No model is set up. Do one of these:\n- Set DEEPSEEK_API_KEY, or run `yuuki key set deepseek`, to use"
            ' DeepSeek.\n- For any OpenAI-compatible server, put model = "lab/NAME" in {settings_file}, and'
            ' base_url = "http://HOST/v1" under [providers.lab].\n- For a small model that needs no key, add the'
            " local extra: {local}"
        ).format(settings_file=settings_file, local=extras.command_for("local")),
    )
