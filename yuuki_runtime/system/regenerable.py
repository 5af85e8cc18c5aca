"""What a build or a package manager makes again, so that losing it costs only time."""

import os
from pathlib import Path

NAMES = {
    *("node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".svelte-kit", ".angular", ".astro"),
    *(".docusaurus", ".expo", ".turbo", ".vite", ".parcel-cache", ".sass-cache", ".nyc_output", ".eslintcache"),
    *("__pycache__", "__pypackages__", ".venv", ".tox", ".nox", ".eggs", ".hypothesis", ".coverage", "htmlcov"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".pytype", ".phpunit.cache", ".phpunit.result.cache"),
    *(".gradle", ".kotlin", ".cxx", ".bloop", "Pods", "DerivedData", ".dart_tool", ".stack-work", "dist-newstyle"),
    *(".zig-cache", "zig-cache", "zig-out", "elm-stuff", ".elixir_ls", ".jekyll-cache", "CMakeFiles", ".ccache"),
    *(".DS_Store", "Thumbs.db", ".stylelintcache", "coverage.xml", "lcov.info"),
}
SUFFIXES = (".pyc", ".pyo", ".egg-info", ".o", ".class", ".tsbuildinfo", ".dSYM", ".gcda", ".gcno", ".rlib")
# A cache's tag or a virtual environment's settings mark a folder of any name.
MARKS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta")

_NODE, _PYTHON = ("package.json",), ("pyproject.toml", "setup.py")
_GRADLE = ("build.gradle", "build.gradle.kts")
# People also keep sources under these names. Each has the files that, lying beside it, show which tool makes it.
BUILD_FOLDERS = {
    "build": (*_NODE, *_PYTHON, *_GRADLE, "CMakeLists.txt", "meson.build", "pubspec.yaml"),
    ".build": ("Package.swift",),
    "_build": ("mix.exs", "rebar.config", "dune-project", "conf.py"),
    "dist": (*_NODE, *_PYTHON),
    "target": ("Cargo.toml", "pom.xml", "build.sbt", "project.clj"),
    "vendor": ("composer.json", "go.mod", "Gemfile"),
}
# These often hold results too, so they need such a file even where git ignores them.
_MAYBE_BUILT = {
    **dict.fromkeys(("out", ".output", ".cache", "coverage", "storybook-static"), _NODE),
    **dict.fromkeys(("cmake-build-debug", "cmake-build-release"), ("CMakeLists.txt",)),
    "deps": ("mix.exs",),
    "_site": ("_config.yml",),
    "site": ("mkdocs.yml",),
    "Carthage": ("Cartfile",),
    ".terraform": (".terraform.lock.hcl",),
    "obj": ("obj/project.assets.json",),
    "bin": ("obj/project.assets.json",),
}
_COMPILED = (".so", ".dylib", ".dll", ".pyd", ".a", ".exe", ".wasm", ".js.map", ".css.map")
# In a build folder, a file of one of these kinds is taken for the build's. Any other may have been saved there.
_PRODUCTS = (
    *_COMPILED,
    *(".js", ".mjs", ".cjs", ".css", ".d.ts", ".d.mts", ".d.cts", ".mjs.map", ".cjs.map", ".d.ts.map", ".woff2"),
    *(".whl", ".jar", ".war", ".beam", ".d", ".cmake", ".ninja", "index.html", "CMakeCache.txt"),
    *("CACHEDIR.TAG", ".rustc_info.json", ".gitignore", ".gitkeep"),
)
# Documents, data and models, which builds seldom make.
_RESULTS = (
    *(".csv", ".tsv", ".xlsx", ".xls", ".docx", ".pptx", ".pdf", ".md", ".ipynb", ".jsonl", ".parquet", ".sqlite"),
    *(".sqlite3", ".npy", ".npz", ".pkl", ".h5", ".pt", ".pth", ".ckpt", ".safetensors", ".onnx", ".gguf"),
)


def has_regenerable_name(name: str) -> bool:
    """Asks nothing of the disk, and is all that there is to ask about a file."""
    return name in NAMES or name.endswith(SUFFIXES)


def is_regenerable(path: str | Path) -> bool:
    """Whatever git says of it."""
    return has_regenerable_name(os.path.basename(path)) or any(os.path.lexists(f"{path}/{mark}") for mark in MARKS)


def is_build_output(path: str | Path, *, ignored: bool) -> bool:
    """For a path that git ignores by itself, or that is in no repository."""
    folder, name = os.path.split(path)
    if ignored and name.endswith(_COMPILED):
        return True
    if not ((makers := BUILD_FOLDERS.get(name) or _MAYBE_BUILT.get(name)) and os.path.isdir(path)):
        return False
    return (ignored and name in BUILD_FOLDERS) or any(os.path.lexists(f"{folder}/{maker}") for maker in makers)


def is_build_product(name: str) -> bool:
    return name.endswith(_PRODUCTS)


def saved_results(build_folder: str) -> list[str]:
    """What seems to have been saved in it or one level down. Deeper levels are the build's, and too many to read."""
    top = Path(build_folder)
    folders = [top, *(x for x in top.iterdir() if x.is_dir() and not (x.is_symlink() or is_regenerable(x)))]
    # Those in `vendor` come with the libraries.
    searched = folders[:1] if top.name == "vendor" else folders
    return [str(path) for folder in searched for path in folder.iterdir() if path.name.lower().endswith(_RESULTS)]
