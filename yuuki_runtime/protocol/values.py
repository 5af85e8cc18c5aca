"""The protocol's statuses, kinds and other fixed values, and how each reads in words. It loads no library."""

from typing import Literal

from yuuki_runtime.language import N_, _

Mode = Literal["plan", "ask", "auto", "full"]
ReasoningLevel = Literal["off", "low", "medium", "high", "max"]
RUN_ENDINGS = {"completed", "incomplete", "cancelled", "failed", "interrupted"}

# In English each reads as the protocol spells it. One that a later runtime adds is shown as it is.
_VALUES = {
    N_("added"), N_("allow"), N_("allowed"), N_("ask"), N_("assistant"), N_("auto"), N_("binary"), N_("cache"),
    N_("cancelled"), N_("cancelling"), N_("changed"), N_("command"), N_("completed"), N_("cost"), N_("cut"),
    N_("day"), N_("default"), N_("denied"), N_("deny"), N_("directory"), N_("disabled"), N_("dismissed"),
    N_("encoding"), N_("environment"), N_("exited"), N_("expired"), N_("failed"), N_("file"), N_("full"),
    N_("high"), N_("hook"), N_("ignored"), N_("image"), N_("incomplete"), N_("interrupted"), N_("keyring"),
    N_("large"), N_("lost"), N_("low"), N_("max"), N_("medium"), N_("model"), N_("needs_login"), N_("not_run"),
    N_("off"), N_("ok"), N_("partial"), N_("pending"), N_("plan"), N_("plugin"), N_("problem"), N_("project"),
    N_("provider"), N_("queued"), N_("ready"), N_("redacted"), N_("removed"), N_("returned"), N_("running"),
    N_("files"),
    N_("sandbox"), N_("schema"), N_("secret"), N_("server"), N_("session"), N_("settings"), N_("skill"),
    N_("skipped"), N_("starting"), N_("stopped"), N_("store"), N_("streaming"), N_("succeeded"), N_("symlink"),
    N_("tools"), N_("trusted"), N_("unknown"), N_("unreadable"), N_("user"), N_("vault"), N_("waiting"),
    N_("warning"), N_("withdrawn"), N_("workspace"),
}  # fmt: skip


def in_words(value: str) -> str:
    return _(value) if value in _VALUES else value


def word(value: str) -> str:
    """For a sentence or a label, where `not_run` reads as two words."""
    return in_words(value).replace("_", " ")
