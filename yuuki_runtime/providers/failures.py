"""From a provider's error to a typed one: its own words, what to do next, and whether to try again."""

import re
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from yuuki_runtime.config.credentials import Credentials, key_variable
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.language import N_, joined
from yuuki_runtime.protocol import codec
from yuuki_runtime.providers.catalogue import CATALOGUE, Provider
from yuuki_runtime.providers.error_pages import without_page
from yuuki_runtime.providers.model import ModelError

MAX_QUOTED_CHARACTERS = 2000
# The codes are searched, on the event loop, with patterns that backtrack.
_CODE_CHARACTERS = 64_000

_ANY = msgspec.json.Decoder()
_OVERFLOW = (
    "context_length_exceeded|maximum context length|exceeds the context window|prompt is too long|prompt too long"
    "|exceeds the maximum number of tokens allowed|input tokens exceeded|input is too long"
    "|range of input length should be|maximum prompt length is|reduce the length of the messages"
    "|exceeds the available context size|longer than the model's context length"
    r"|exceeded model token limit|context window exceeds limit|prompt exceeds max length|\bcode=1261\b"
)
_QUOTA = (
    r"insufficient[_ ](quota|balance|credits?|funds)|billing_error|credit balance is too low|arrearage"
    r"|usage_limit_(reached|exceeded)|usage_not_included|user_not_eligible|your specified (workspace )?api usage limits"
    r"|used all available credits|doesn't have any credits|credits are depleted|'quotaid': '\w*perday"
    r"|\bcode=(1113|130[89]|131\d|132[01])\b|exceeded_current_quota_error|usage limit exceeded \(2056\)"
    r"|credit_balance_exhausted|spend_limit_exceeded"
)
# One request is above the limit for a whole minute, so only a smaller one can ever pass.
_TOO_LARGE = "request too large for"
# Gemini and DashScope say it with a 400.
_TOO_MANY_BYTES = (
    "request_too_large|request payload size exceeds|max bytes to request body|(entity|payload|body) (is )?too large"
)
_TOO_MANY_IMAGES = r"too many images|too much media|at most \d+ image"
_RATE_LIMIT = "rate_limit|throttlingexception|servicequotaexceeded|resource_exhausted"
_BAD_KEY = "api_key_invalid|invalid_api_key|incorrect api key|api key not valid|authentication_error|invalid_user"
_UNKNOWN_MODEL = (
    r"model_not_found|model_decommissioned|model not exist|model.{0,80}(not found|does not exist)"
    r"|(invalid|unknown|not a valid) model|model identifier is invalid|with on-demand throughput"
    r"|supported api model names"
)
# A provider's moderation, under any status: xAI and OpenRouter answer 403, and others even 500.
_MODERATED = (
    r"content exists risk|data_?inspection_?failed|may contain inappropriate content|\bcode=1301\b|不安全或敏感内容"
    r"|considered high risk|\b(code|type)=content_filter\b|content management policy|content_policy_violation"
    r"|violating our usage policy|content violates usage guidelines|your input was flagged|\b(in|out)put new_sensitive"
    r"|sensitivecontentdetected|\bcode=bio_policy\b"
)
# The model's slips, which another attempt may avoid.
_SLIP = "tool_use_failed|modelerrorexception|modelstreamerror"
# Inside a stream, only these say that the request was at fault.
_OUR_FAULT = (
    "invalid_request|invalid_prompt|validationexception|unsupported_capability|permission_error|not_found_error"
    r"|\bcode=(data_residency_mismatch|misalignment_policy_violation|(invalid_(base64_)?|unsupported_|empty_)?image)"
)


class ProviderError(ModelError):
    """In the provider's own words. Whoever knows which provider it was adds the `remedy`."""


class OversizeError(ProviderError):
    """An overflow of bytes or of `images`, not of tokens."""

    def __init__(self, message: str, *, images: bool) -> None:
        super().__init__("context_overflow", message)
        self.images = images


def _key_remedy(provider: Provider, credentials: Credentials) -> str:
    origin: str
    variables, store = provider.key_variables, f"`yuuki key set {provider.name}`"
    match credentials.source(provider.name, variables):
        case "host":
            origin, advice = N_("The key came from the host."), N_("Give it a working one.")
        case "environment":
            origin = N_("The key came from {variable}.").format(variable=key_variable(variables))
            advice = N_("Correct that, or unset it and store one with {store}.").format(store=store)
        case None:
            origin = ""
            if variables:
                advice = N_("No key was sent. Set {variable}, or store one with {store}.").format(
                    variable=variables[0], store=store
                )
            else:
                advice = N_("No key was sent. Store one with {store}.").format(store=store)
        case place:
            origin = N_("The key came from the keyring.") if place == "keyring" else N_("The key came from the vault.")
            advice = N_("Replace it with {store}.").format(store=store)
    said = joined(" ", filter(None, [origin, provider.remedies.get("auth", advice)]))
    if not (origin and provider.other_region):
        return said
    other = CATALOGUE[provider.other_region]
    region = N_(
        "A key works only in the region that issued it. If yours is for {label}, choose that provider, or run"
        " `yuuki key set {name}` and use the model {name}/{model}.\nOtherwise: {advice}"
    )
    return region.format(label=other.label, name=other.name, model=other.default_model, advice=said)


def remedy(code: str, provider: Provider, credentials: Credentials) -> str | None:
    if code == "auth":
        return _key_remedy(provider, credentials)
    name = provider.name
    remedies = {
        "quota": N_("Top up the account or raise its limit, or use another provider."),
        "rate_limit": N_("Wait a while, then try again."),
        "unknown_model": N_("Check the model's name with `yuuki models {name}`, and the provider's base_url.").format(
            name=name
        ),
        "context_overflow": N_("Start a new session, or use a model that takes larger requests."),
        "content_refused": N_(
            "The provider's moderation refused the content. Go on without it, or use another provider."
        ),
    }
    return provider.remedies.get(code) or remedies.get(code)


def _words(document: Any) -> tuple[str, str, int | None]:
    """The provider's message, its codes as text, and any HTTP status that it states."""
    if isinstance(document, list) and len(document) == 1:
        (document,) = document
    error = document.get("error", document) if isinstance(document, dict) else document
    if not isinstance(error, dict):
        return str(error), "", None
    message = str(error.get("message") or error.get("Message") or error.get("detail") or codec.encode(error).decode())
    if isinstance(reset := error.get("resets_at"), int) and 0 < reset < 2**33:
        message += time.strftime(" (until %Y-%m-%d %H:%M UTC)", time.gmtime(reset))
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"
    codes = " ".join(f"{key}={error[key]}" for key in ("code", "type", "status", "details") if error.get(key))
    codes = codes[:_CODE_CHARACTERS]
    stated = [error.get("status_code"), error.get("code")]
    return message, codes, next((code for code in stated if isinstance(code, int) and 400 <= code < 600), None)


def _code(status: int, text: str) -> str:
    if status == 402 or re.search(_QUOTA, text):
        return "quota"
    if re.search(_MODERATED, text):
        return "content_refused"
    if _TOO_LARGE in text:
        return "context_overflow"
    if status == 429 or re.search(_RATE_LIMIT, text):
        return "rate_limit"
    if status in (401, 403) or re.search(_BAD_KEY, text):
        return "auth"
    if re.search(_OVERFLOW, text):
        return "context_overflow"
    if status == 404 or re.search(_UNKNOWN_MODEL, text):
        return "unknown_model"
    if status >= 500 or status in (408, 409) or re.search(_SLIP, text):
        return "provider_error"
    return "bad_request"


def _retry_after(headers: Mapping[str, str], codes: str) -> float | None:
    # Gemini states its wait in the body.
    if delay := re.search(r"'retryDelay': '(\d{1,12}(\.\d+)?)s'", codes):
        return float(delay[1])
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    from email.utils import mktime_tz, parsedate_tz

    date = parsedate_tz(headers.get("retry-after", ""))
    try:
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None


def provider_failure(body: bytes, status: int | None = None, headers: Mapping[str, str] | None = None) -> ModelError:
    """`status` is None for an error inside a stream."""
    try:
        message, codes, stated = _words(codec.decode(_ANY, body))
    except (msgspec.DecodeError, RecursionError):
        message, codes, stated = body.decode(errors="replace").strip(), "", None
    whole = KNOWN.redact(message)
    message = without_page(whole)[:MAX_QUOTED_CHARACTERS]
    headers = headers or {}
    text = f"{whole[:MAX_QUOTED_CHARACTERS]} {codes} {headers.get('x-amzn-errortype', '').partition(':')[0]}".lower()
    code = _code(status or stated or (400 if re.search(_OUR_FAULT, text) else 500), text)
    retryable = code in ("rate_limit", "provider_error")
    if code not in ("quota", "context_overflow", "content_refused") and "x-should-retry" in headers:
        retryable = headers["x-should-retry"] == "true"
    if status:
        said = N_("The provider answered {status}: {reason}") if message else N_("The provider answered {status}.")
    else:
        said = N_("The provider broke off: {reason}") if message else N_("The provider broke off.")
    said = said.format(status=status, reason=message)
    if code in ("bad_request", "provider_error"):
        images = bool(re.search(_TOO_MANY_IMAGES, text))
        if images or 413 in (status, stated) or re.search(_TOO_MANY_BYTES, text):
            return OversizeError(said, images=images)
    return ProviderError(code, said, retryable=retryable, retry_after=_retry_after(headers, codes))
