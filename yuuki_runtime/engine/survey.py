"""What is in force of each file that sets an agent up, by the readers that a run uses. It blocks, and runs nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import escape, glob

from yuuki_runtime.config.files import UnusableError, current_version, read_bytes
from yuuki_runtime.config.home import Home
from yuuki_runtime.config.loading import MAX_FILE_BYTES, project_files, table_of, user_settings, with_project_files
from yuuki_runtime.config.settings import Effective, Settings, SettingsError
from yuuki_runtime.engine.policy import claude_rules as imported_rules
from yuuki_runtime.engine.policy import denied_paths, places_of
from yuuki_runtime.extensions import agents, claude_rules, instructions, skills
from yuuki_runtime.extensions.definition_files import DefinitionReader
from yuuki_runtime.extensions.definitions import Definitions, Scope
from yuuki_runtime.extensions.findings import Finding
from yuuki_runtime.extensions.hooks import front_matter
from yuuki_runtime.extensions.mcp import survey as mcp
from yuuki_runtime.extensions.other_agents import claude_settings_files, ignore_files
from yuuki_runtime.extensions.survey import MAX_ENTRIES, spot, unread
from yuuki_runtime.extensions.trust import ledger
from yuuki_runtime.extensions.trust.check import hook_findings, of_project, trusted
from yuuki_runtime.language import N_, Nn_, message_of, translated
from yuuki_runtime.policy.ignore_files import read_ignore_file
from yuuki_runtime.protocol import codec
from yuuki_runtime.protocol.commands import SessionOptions
from yuuki_runtime.protocol.records import Worktree
from yuuki_runtime.protocol.results import FindingState, SetupFile
from yuuki_runtime.system.places import is_ignore_file, within

MAX_DETAILS, MAX_DETAIL_CHARACTERS = 20, 2000


def survey(scope: Scope, worktree: Worktree | None = None) -> list[Finding]:
    """One finding for each file, in order of path."""
    home, workspace = scope.home, scope.workspace
    spotted, is_complete = spot(workspace)
    settings, found = _own_settings(home, scope.project)
    for file, roots, folders in claude_settings_files(workspace, worktree):
        found += claude_rules.findings(file, roots, folders)
        if file not in (*scope.user_hooks, *scope.project_hooks, *dict(scope.hooks_above)):
            found += _of_unread_hooks(file)
    found += (_of_ignore_file(file, folders, workspace) for file, folders in ignore_files(workspace, worktree))
    inner = (x for x in spotted if is_ignore_file(x.path) and x.folder != workspace and within(x.folder, workspace))
    found += (_of_ignore_file(each.path, (each.folder,), workspace) for each in inner)
    definitions = trusted(scope, settings)
    found += hook_findings(home, scope.project)
    found += mcp.findings(home, scope.project, settings)
    found += _of_plugins(definitions, scope)
    places = places_of(home, workspace, "", SessionOptions(), scope.project)
    is_denied = denied_paths(Effective(settings), places, "ask", SessionOptions(), imported_rules(workspace, worktree))
    nested = [f"{each.folder}/AGENTS.md" for each in spotted if not each.of_user and within(each.folder, workspace)]
    found += instructions.findings(home, places, is_denied, nested)
    found += agents.findings(home, places, definitions.plugins)
    found += skills.findings(home, places, definitions.plugins)
    found += front_matter.findings(scope, places, definitions.plugins)
    found += _of_codex(f"{scope.project}/.codex/config.toml")
    found += unread(spotted, list(found), workspace)
    if not is_complete:
        cut = N_("Only the first {max_entries} entries below {folder} are looked at.")
        found.append(Finding(workspace, "other", "partly", [cut.format(max_entries=MAX_ENTRIES, folder=workspace)]))
    return sorted(_merged(found))


def listed_file(finding: Finding) -> SetupFile:
    detail = [codec.well_formed(translated(phrase)[:MAX_DETAIL_CHARACTERS]) for phrase in finding.detail[:MAX_DETAILS]]
    if more := len(finding.detail) - len(detail):
        detail.append(translated(N_("and {count} more").format(count=more)))
    return SetupFile(codec.well_formed(finding.path), finding.kind, finding.state, detail)


def _own_settings(home: Home, project: str) -> tuple[Settings, list[Finding]]:
    own = str(home.settings_file)
    try:
        settings = user_settings(home)
    except SettingsError as error:
        return Settings(), [Finding(own, "settings", "left_out", [message_of(error)])]
    found = [Finding(own, "settings", "in_force")] if os.path.exists(own) else []
    try:
        effective, files = with_project_files(home, project)
    except SettingsError as error:
        paths = (path for path in project_files(project) if str(error).startswith(path))
        return settings, [*found, Finding(next(paths, project), "settings", "left_out", [message_of(error)])]
    for path, ignored in files:
        detail = N_("A project can only tighten, so these have no effect: {keys}.").format(keys=", ".join(ignored))
        found.append(Finding(path, "settings", "partly" if ignored else "in_force", [detail] if ignored else []))
    return effective.settings, found


def _of_ignore_file(path: str, folders: tuple[str, ...], workspace: str) -> Finding:
    try:
        file = read_ignore_file(path, folders)
    except UnusableError as error:
        return Finding(path, "ignore", "left_out", [N_("It {error}.").format(error=error)])
    if file.rule_for(workspace):
        return Finding(path, "ignore", "left_out", [N_("It ignores the folder that Yuuki was started in.")])
    effect = Nn_(
        "{count} pattern binds the file tools, but not commands.",
        "{count} patterns bind the file tools, but not commands.",
        len(file.lines),
    ).format(count=len(file.lines))
    return Finding(path, "ignore", "partly" if file.left_out else "in_force", [effect, *file.left_out])


def _of_unread_hooks(file: str) -> Iterator[Finding]:
    """Rules are taken from more of Claude Code's settings files than hooks are."""
    if any(DefinitionReader().hooks_in(file)):
        yield Finding(file, "hooks", "left_out", [N_("Yuuki does not run the hooks of this file.")])


def _of_codex(file: str) -> Iterator[Finding]:
    """The reader of its servers tells of a broken file."""
    with suppress(UnusableError):
        table = table_of(read_bytes(file)) if current_version(file, MAX_FILE_BYTES) else {}
        if keys := ", ".join(
            f"`{key}`" for key in table if key not in ("mcp_servers", instructions.CODEX_FALLBACK_KEY)
        ):
            detail = N_("Left out: {keys} ({why}).").format(keys=keys, why=N_("Yuuki does not read these"))
            yield Finding(file, "settings", "left_out", [detail])


def _of_plugins(definitions: Definitions, scope: Scope) -> Iterator[Finding]:
    yield from (Finding(plugin.root, "plugin", "in_force") for plugin in definitions.plugins)
    accepted = ledger.accepted(scope.home, scope.project)
    for candidate, _contents, digest in of_project(scope, DefinitionReader()):
        if candidate.kind == "plugin" and digest not in accepted:
            waits = N_("Waits for `yuuki trust`: {label}").format(label=candidate.label)
            yield Finding(f"{scope.project}/{candidate.file}", "plugin", "waiting", [waits])
    for root in (x for folder in (scope.user_plugins, scope.project_plugins) for x in glob(f"{escape(folder)}/*")):
        # Each problem names its file in full.
        if problems := [x for x in definitions.problems if f"{root}/" in x or repr(root) in x]:
            yield Finding(root, "plugin", "left_out", problems)


def _merged(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Several readers take their parts of a settings file."""
    by_path: dict[str, list[Finding]] = {}
    for finding in findings:
        by_path.setdefault(finding.path, []).append(finding)
    for path, parts in by_path.items():
        detail = [*dict.fromkeys(phrase for part in parts for phrase in part.detail)]
        yield Finding(path, parts[0].kind, _state_of({part.state for part in parts}), detail)


def _state_of(states: set[FindingState]) -> FindingState:
    if len(states) == 1:
        return states.pop()
    if states == {"in_force", "on_demand"}:
        return "in_force"
    return "waiting" if "waiting" in states and states.isdisjoint(("in_force", "partly")) else "partly"
