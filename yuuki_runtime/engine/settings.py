"""The settings and workspace that hold for a command, with mistakes as errors for a host, and the secrets in it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from yuuki_runtime.config.files import UnusableError, current_version, read_bytes
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import MAX_FILE_BYTES, effective_settings, user_settings
from yuuki_runtime.config.redaction import KNOWN
from yuuki_runtime.config.settings import Effective, Settings, SettingsError
from yuuki_runtime.extensions.other_agents import claude_settings_files
from yuuki_runtime.language import N_, message_of
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import Command, HostCall
from yuuki_runtime.protocol.errors import YuukiError


def resolve_workspace(cwd: str, path: str | None) -> str:
    if "\0" in (path or ""):
        raise YuukiError("missing_workspace", N_("A workspace's path cannot hold a NUL character."))
    workspace = os.path.realpath(os.path.join(cwd, os.path.expanduser(path or "")))
    if (shown := codec.well_formed(workspace)) != workspace:
        raise YuukiError(
            "missing_workspace", N_("The path {shown} is not UTF-8. Rename the folder.").format(shown=shown)
        )
    return workspace


def require_workspace(workspace: str) -> None:
    if not os.path.isdir(workspace):
        remedy = N_("If it has moved, choose its new folder, as with --workspace.")
        raise YuukiError(
            "missing_workspace",
            N_("The workspace {workspace} is not a folder. {remedy}").format(workspace=workspace, remedy=remedy),
        )


def settings_in(home: Home, workspace: str, project: str = "") -> Effective:
    effective = own_settings_in(home, workspace, project)
    if effective.loosest_mode == "full" and (file := _file_against_full_mode(_ruling_folder(workspace, project))):
        return msgspec.structs.replace(effective, loosest_mode="auto", limited_by=file)
    return effective


def own_settings_in(home: Home, workspace: str, project: str = "") -> Effective:
    """From Yuuki's own files alone. Claude Code's can limit the mode further, and change nothing else."""
    require_workspace(workspace)
    with _reported():
        return effective_settings(home, _ruling_folder(workspace, project))


def _ruling_folder(workspace: str, project: str) -> str:
    """A worktree is tightened by the files in its `project`, which may not be committed, for as long as that exists."""
    return project if project != workspace and os.path.isdir(project) else workspace


def _file_against_full_mode(workspace: str) -> str | None:
    for file, roots, folders in claude_settings_files(workspace):
        with suppress(UnusableError):
            # The reader of rules loads much of what a run needs, which a new session should not wait for.
            if current_version(file, MAX_FILE_BYTES) and b"bypass" in read_bytes(file).replace(b"\0", b"").lower():
                from yuuki_runtime.extensions.claude_rules import rules_in

                if any(rule.kind == "mode" for rule in rules_in(file, roots, folders).deny):
                    return file
    return None


def settings_of_user(home: Home) -> Effective:
    with _reported():
        return Effective(user_settings(home))


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except SettingsError as error:
        raise YuukiError("bad_settings", message_of(error)) from None


def learn_environment(home: Home, given: Mapping[str, str] = {}) -> None:
    """Every provider's key, since a command can print one that is not in use. `given` is a host's for a session."""
    from yuuki_runtime.config.ambient import learn_ambient
    from yuuki_runtime.config.credentials import credentials_of, trimmed
    from yuuki_runtime.providers.catalogue import key_names

    settings = Settings()
    with suppress(SettingsError):
        settings = user_settings(home)
    variables = os.environ.copy()
    KNOWN.update(trimmed(variables[name]) for name in key_names(settings) & variables.keys())
    learn_ambient(variables)
    learn_ambient(given)
    credentials_of(home).expect_stored()


def without_keys(home: Home, command: Command) -> Command:
    """A title is cut from the prompt, so redacting only the records would leave the start of a pasted key."""
    learn_environment(home, getattr(command, "env", None) or {})
    if (clean := KNOWN.redact_value(command)) is command:
        return command
    # A variable that holds a key is left out when a command starts, which is better than a wrong value.
    names = ["id", "env", "mcp_servers", "extra_dirs"]
    # What the user runs may hold their own passwords. Its records are redacted like any other.
    if isinstance(command, HostCall) and not KNOWN.found_in_text(codec.encode(command).decode()):
        names += "command", "input"
    kept: dict[str, Any] = {name: getattr(command, name) for name in names if hasattr(command, name)}
    return msgspec.structs.replace(clean, **kept)
