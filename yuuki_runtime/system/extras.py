"""The command that adds an extra to this very installation. Yuuki is on no index, so it names the same source."""

import json
import os
import shlex
import sys


def command_for(extra: str) -> str:
    from importlib import metadata
    from urllib.parse import unquote

    origin, installer = {}, None
    for installed in metadata.distributions(name="yuuki-runtime"):
        origin, installer = json.loads(installed.read_text("direct_url.json") or "{}"), installed.read_text("INSTALLER")
        break
    url = origin.get("url", ".")
    path = unquote(url.removeprefix("file://"))
    if vcs := origin.get("vcs_info"):
        source = [f"yuuki-runtime[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    elif url.startswith("http"):
        source = [f"yuuki-runtime[{extra}] @ {url}"]
    else:
        source = ["-e"] * origin.get("dir_info", {}).get("editable", False) + [f"{path}[{extra}]"]
    if (installer or "").strip() != "uv":
        return shlex.join([sys.executable, "-m", "pip", "install", *source])
    # The README's commands keep uv in the checkout.
    uv = own if os.path.exists(own := f"{path}/.uv/bin/uv") else "uv"
    return shlex.join([uv, "pip", "install", "--python", sys.executable, *source])
