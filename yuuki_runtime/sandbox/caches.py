"""A cache folder for each workspace. What a command puts in the user's own caches would later run outside."""

import glob
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from yuuki_runtime.config.folders import work_folder
from yuuki_runtime.sandbox.layout import Layout
from yuuki_runtime.sandbox.scratch import own_bytes, remove_tree
from yuuki_runtime.sandbox.seeding import seed
from yuuki_runtime.sandbox.tool_settings import with_settings
from yuuki_runtime.sandbox.toolchains import DOWNLOADS, user_caches
from yuuki_runtime.system.places import within

# What a project's `.venv` or an installed tool refers to. It outlasts the sessions.
KEPT = "kept"
# Each variable, and its folder within the cache.
VARIABLES = {
    "XDG_CACHE_HOME": "",
    "UV_CACHE_DIR": "/uv",
    "UV_PYTHON_INSTALL_DIR": f"/{KEPT}/uv-python",
    "UV_TOOL_DIR": f"/{KEPT}/uv-tools",
    "PIP_CACHE_DIR": "/pip",
    "PRE_COMMIT_HOME": "/pre-commit",
    "npm_config_cache": "/npm",
    "npm_package_config_node_gyp_devdir": "/node-gyp",
    "COREPACK_HOME": "/corepack",
    "YARN_CACHE_FOLDER": "/yarn",
    "YARN_GLOBAL_FOLDER": f"/{KEPT}/yarn",
    "BUN_INSTALL_CACHE_DIR": "/bun",
    "CARGO_HOME": "/cargo",
    # Cargo builds every dependency again when its home changes, so inside and outside cannot share these files.
    "CARGO_BUILD_BUILD_DIR": "/cargo-build/{workspace-path-hash}",
    "GOPATH": "/go",
    "GOMODCACHE": "/go/pkg/mod",
    "GOCACHE": "/go-build",
    "MAVEN_USER_HOME": "/maven",
    "GRADLE_USER_HOME": "/gradle",
    "CCACHE_DIR": "/ccache",
    "CLANG_MODULE_CACHE_PATH": "/clang",
    "MPLCONFIGDIR": "/matplotlib",
}
DEFAULTS = {
    # The user could not act on these notices, and each costs a request.
    "npm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


def caches_folder(data_folder: str) -> str:
    return f"{work_folder(data_folder)}/sandbox/caches"


def cache_folder(parent: str, workspace: str) -> str:
    return f"{parent}/{hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]}"


def remove_caches(data_folder: str, in_use: Iterable[str], *, dry_run: bool = False) -> int:
    """Those of all workspaces that are not `in_use`. Returns the bytes that this frees."""
    folders, size, current = set[str](), 0, caches_folder(data_folder)
    # Version 0.1.0 kept them all in the data folder.
    for parent in current, f"{data_folder}/sandbox/caches":
        with suppress(OSError):
            folders.update(f"{parent}/{name}" for name in os.listdir(parent))
    for folder in folders - {cache_folder(current, workspace) for workspace in in_use}:
        if not os.path.islink(folder):
            for part in _disposable(folder):
                size += own_bytes(part)
                if not dry_run:
                    remove_tree(part)
    return size


def _disposable(folder: str) -> list[str]:
    """All of it, unless something is installed there, which takes a folder besides the tools' own hidden ones."""
    if not glob.glob(f"{KEPT}/*/*/", root_dir=folder):
        return [folder]
    return [entry.path for entry in os.scandir(folder) if entry.name != KEPT and entry.is_dir(follow_symlinks=False)]


def prepare_cache(folder: str, sources: Mapping[str, str], workspace: str) -> None:
    """Links what is used where it lies. `sources` are the user's caches."""
    os.makedirs(folder, 0o700, exist_ok=True)
    cargo, gradle = os.path.dirname(sources["cargo"]), os.path.dirname(sources["gradle-modules"])
    links = {name: sources[name] for name in DOWNLOADS} | {
        "go/bin": sources["go-programs"],
        "cargo/bin": f"{cargo}/bin",
    }
    links |= {f"gradle/{name}": f"{gradle}/{name}" for name in ("init.gradle", "init.gradle.kts", "init.d")}
    # Cargo also looks in every folder above the workspace, and would add up the lists of a file that it reads twice.
    if not (cargo.endswith("/.cargo") and within(workspace, os.path.dirname(cargo))):
        links |= {f"cargo/{name}": f"{cargo}/{name}" for name in ("config.toml", "config")}
    for name, target in links.items():
        if os.access(target, os.F_OK):
            with suppress(OSError), _inner_folder(folder, os.path.dirname(name)) as parent:
                _link(target, os.path.basename(name), parent)
    if not os.path.isdir(f"{folder}/maven/repository"):
        with suppress(OSError), _inner_folder(folder, "maven") as parent:
            os.mkdir("repository", dir_fd=parent)


@contextmanager
def _inner_folder(folder: str, name: str) -> Iterator[int]:
    """A command may have put a link there."""
    with suppress(FileExistsError):
        os.mkdir(path := os.path.normpath(f"{folder}/{name}"))
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _link(target: str, name: str, folder: int) -> None:
    with suppress(FileNotFoundError):
        if os.readlink(name, dir_fd=folder) == target:
            return
        # An earlier host kept its caches elsewhere.
        os.unlink(name, dir_fd=folder)
    os.symlink(target, name, dir_fd=folder)


def with_caches(env: Mapping[str, str], folder: str, sources: Mapping[str, str], layout: Layout) -> dict[str, str]:
    """A variable stays as it is if it names a place where the command can write."""

    def is_writable(path: str) -> bool:
        return layout.access(os.path.realpath(os.path.join(layout.workspace, path))) == "write"

    # In its other modes uv would put the cache's links into a `.venv`. A copy is a clone where the disk allows it.
    changed = DEFAULTS | dict(env) | {"UV_LINK_MODE": "copy"}
    for name, inner in VARIABLES.items():
        # npm reads its variables in either case.
        chosen = changed.pop(name.upper(), None) or env.get(name)
        if name == "CARGO_HOME":
            chosen = chosen or os.path.dirname(sources["cargo"])
        changed[name] = chosen if chosen and is_writable(chosen) else folder + inner
    if os.path.isdir(f"{sources['gradle-modules']}/modules-2"):
        changed.setdefault("GRADLE_RO_DEP_CACHE", sources["gradle-modules"])
    return changed


def equip(
    env: Mapping[str, str],
    layout: Layout,
    command: str,
    folder: str,
    scratch: str,
    user_home: str,
    check_cancelled: Callable[[], None],
) -> dict[str, str]:
    """Gives a command the cache in `folder`, and the user's settings. Returns its variables."""
    sources = user_caches(env, user_home)
    prepare_cache(folder, sources, layout.workspace)
    layout.allow(folder, "write")
    seed(folder, sources, layout, command, check_cancelled)
    return with_settings(with_caches(env, folder, sources, layout), layout, user_home, folder, sources, scratch)
