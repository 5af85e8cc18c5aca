"""The command that adds an extra to this very installation.

Yuuki is on no index, where its bare name would find a stranger's package. So a command names the source that Yuuki
came from, or else the extra's own packages.
"""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

NAME = "yuuki-runtime"


def command_for(extra: str) -> str:
    from importlib import metadata

    installed = next(iter(metadata.distributions(name=NAME)), None)
    if installed is None:
        return shlex.join([sys.executable, "-m", "pip", "install", f".[{extra}]"])
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    source, packages = _source(origin, [extra]), _packages(installed.requires or [], extra)
    if Path(sys.prefix, "pipx_metadata.json").exists():
        words = ["pipx", "inject", Path(sys.prefix).name, *packages]
    elif source and (receipt := Path(sys.prefix, "uv-receipt.toml")).exists():
        words = ["uv", "tool", "install", *_as_before(receipt, origin, extra)]
    elif (installed.read_text("INSTALLER") or "").strip() == "uv":
        # The README's commands keep uv in the checkout.
        uv = own if os.path.exists(own := Path(sys.prefix).parent / ".uv/bin/uv") else "uv"
        words = [str(uv), "pip", "install", "--python", sys.executable, *(source or packages)]
    else:
        words = [sys.executable, "-m", "pip", "install", *(source or packages)]
    return shlex.join(words)


def _source(origin: dict[str, Any], extras: list[str], revision: str = "commit_id") -> list[str]:
    """Empty if it is gone, as a downloaded wheel often is."""
    url, wanted = urlsplit(origin.get("url", "file:")), f"[{','.join(extras)}]"
    if (local := url.scheme == "file") and not os.path.exists(unquote(url.path)):
        return []
    if vcs := origin.get("vcs_info"):
        # The pip that comes with Python 3.11 refuses a URL without a host.
        address = url._replace(netloc=url.netloc or "localhost").geturl()
        return [f"{NAME}{wanted} @ {vcs['vcs']}+{address}" + (f"@{vcs[revision]}" if revision in vcs else "")]
    if not local:
        return [f"{NAME}{wanted} @ {url.geturl()}"]
    return ["-e"] * origin.get("dir_info", {}).get("editable", False) + [unquote(url.path) + wanted]


def _packages(requires: list[str], extra: str) -> list[str]:
    from packaging.requirements import Requirement

    parsed = [*map(Requirement, requires)]

    def needed_with(chosen: str) -> list[Requirement]:
        return [each for each in parsed if each.marker and each.marker.evaluate({"extra": chosen})]

    # A marker may name just a platform, and pipx refuses to add a package that is already there.
    present = needed_with("")
    return [f"{each.name}{each.specifier}" for each in needed_with(extra) if each not in present]


def _as_before(receipt: Path, origin: dict[str, Any], extra: str) -> list[str]:
    """`uv tool install` removes whatever it is not told again. A commit would stop `uv tool upgrade`."""
    import tomllib

    tool = tomllib.loads(receipt.read_text("utf-8"))["tool"]
    own, *others = tool["requirements"]
    words = _source(origin, sorted({*own.get("extras", ()), extra}), "requested_revision")
    for other in others:
        if other.keys() <= {"name", "specifier"}:
            words += ["--with", other["name"] + other.get("specifier", "")]
    return [*words, "--python", tool["python"]] if "python" in tool else words
