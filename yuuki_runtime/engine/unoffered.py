"""Which tools a model is not told of, since it does better with others."""

import re

from yuuki_runtime.protocol.commands import SessionOptions
from yuuki_runtime.providers.catalogue import LOCAL_MODEL
from yuuki_runtime.tools.registry import COVERED_BY_SHELL

_TRAINED_ON_PATCHES = r"/(.*[/.])?(gpt-(4\.1|[5-9]|oss)|o[34]\b|codex)[^/]*\Z"


def unoffered_tools(model: str, options: SessionOptions, replaced: set[str]) -> set[str]:
    """Tools that can be called, but take no room in a request. Those that a session names are all offered."""
    unoffered = _not_worth_offering(model) if options.tools is None else set()
    if options.agent and not options.agent.has("shell"):
        unoffered -= set(COVERED_BY_SHELL)
    # Another's apply_patch may do anything, so the model still needs a way to edit.
    return unoffered - replaced - ({"edit_file"} if "apply_patch" in replaced else set())


def _not_worth_offering(model: str) -> set[str]:
    if model.endswith(LOCAL_MODEL):
        # It is too small to write commands well.
        return {"apply_patch", "code"}
    return {*COVERED_BY_SHELL, "edit_file" if re.search(_TRAINED_ON_PATCHES, model.lower()) else "apply_patch"}
