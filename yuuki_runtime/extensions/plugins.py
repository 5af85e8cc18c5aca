"""Reads plugins: folders in Claude Code's layout that bring MCP servers, hooks, skills and commands."""

import os
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from yuuki_runtime.extensions.definitions import Definitions, Hook, Plugin, Server
from yuuki_runtime.extensions.definitions_files import Reader
from yuuki_runtime.system.places import within

MANIFESTS = (".claude-plugin/plugin.json", "plugin.json")


def plugins_in(folder: str, base: str, reader: Reader) -> Iterator[Definitions]:
    """One for each plugin. Its servers start in `base`."""
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        reader.note(f"The plugins in {folder} are left out: it cannot be read: {error.strerror}.")
        return
    for name in names:
        root = f"{folder}/{name}"
        if os.path.islink(root) and not os.path.exists(root):
            reader.note(f"The plugin in {root!r} is left out: it is a link to something that does not exist.")
        elif not name.startswith(".") and os.path.isdir(root) and (found := _plugin(root, base, reader)):
            yield found


def _plugin(root: str, base: str, reader: Reader) -> Definitions | None:
    file = next((path for name in MANIFESTS if os.path.lexists(path := f"{root}/{name}")), None)
    if file is None or not root.isprintable():
        reader.note(f"The plugin in {root!r} is left out: it needs a plain folder name, and {MANIFESTS[0]} inside.")
        return None
    if (manifest := reader.object_in(file, "name", "mcpServers", "hooks", "skills", "commands")) is None:
        return None
    name = manifest.get("name", "-".join(unicodedata.normalize("NFC", os.path.basename(root)).split()))
    if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{1,64}", name):
        reader.note(f"{file} is left out: `name` must be up to 64 letters, digits, dots, dashes and underscores.")
        return None

    def parts(key: str, default: str, *, inline: bool = False) -> list[Any]:
        """The manifest adds to what is in the usual place."""
        given = manifest.get(key) or []
        found: list[Any] = [usual] if os.path.lexists(usual := f"{root}/{default}") else []
        for part in given if isinstance(given, list) else [given]:
            if isinstance(part, str):
                path = os.path.normpath(os.path.join(root, part.replace("${CLAUDE_PLUGIN_ROOT}", ".")))
                if within(path, root) and os.path.exists(path):
                    found += [] if path in found else [path]
                else:
                    reader.note(f"The `{key}` at {part!r} in {file} are left out: the plugin holds no such path.")
            elif inline and isinstance(part, dict):
                found.append(part)
            else:
                reader.note(f"The `{key}` in {file} are left out: give a path or a list of paths.")
        return found

    servers: list[Server] = []
    for part in parts("mcpServers", ".mcp.json", inline=True):
        is_file = isinstance(part, str)
        servers += reader.servers_in(part, base, root) if is_file else reader.servers(part, file, base, root)
    hooks: list[Hook] = []
    for part in parts("hooks", "hooks/hooks.json", inline=True):
        is_file = isinstance(part, str)
        hooks += reader.hooks_in(part, root) if is_file else reader.hooks(part.get("hooks", part), file, root)
    # Claude Code's names, which the plugin's own matchers and skills refer to.
    servers = [server._replace(name=f"plugin_{name}_{server.name}") for server in servers]
    return Definitions(servers, hooks, [Plugin(name, root, parts("skills", "skills"), parts("commands", "commands"))])
