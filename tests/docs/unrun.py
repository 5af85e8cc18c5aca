"""What the tests cannot run, and why. In a block that is otherwise run, a row leaves out the line with its phrase."""

from tests.docs.pages import Example

INSTALL = "It installs packages."
SUITE = "It runs tests."
BENCHMARK = "It is a benchmark."
SSH = "It needs another machine."
HOST = "It builds or checks a host outside the wheel."
MAC = "It needs a Mac."

_ROWS = [
    ("CONTRIBUTING.md", "pytest -n auto", SUITE),
    ("CONTRIBUTING.md", "tests.crash.sweep", SUITE),
    ("CONTRIBUTING.md", "hosts/check", HOST),
    ("CONTRIBUTING.md", "benchmarks.features", BENCHMARK),
    ("README.md", "--extra local", INSTALL),
    ("README.md", "pytest -n auto", SUITE),
    ("README.zh.md", "--extra local", INSTALL),
    ("README.zh.md", "pytest -n auto", SUITE),
    ("docs/getting-started.md", "brew install", MAC),
    ("docs/getting-started.md", "cd /path/to/yuuki", INSTALL),
    ("docs/zh/getting-started.md", "brew install", MAC),
    ("docs/zh/getting-started.md", "cd /path/to/yuuki", INSTALL),
    ("docs/daemon.md", "ssh mac-mini", SSH),
    ("docs/reference/hooks.md", "jq -r", "It needs jq."),
    ("docs/local-model.md", "[local]", INSTALL),
    ("docs/local-model.md", "-m real_model", "It downloads a model."),
    ("docs/mcp.md", "yuuki mcp login", "It needs a person at a browser."),
    ("docs/reference/mcp.md", "npm install", INSTALL),
    ("docs/performance.md", "peers.install", BENCHMARK),
    ("docs/performance.md", "benchmarks.tasks", BENCHMARK),
    ("docs/performance.md", "store-memory", BENCHMARK),
    ("docs/providers.md", "yuuki auth login", "It needs OpenAI's service."),
    ("docs/providers.md", "yuuki models deepseek", "It needs DeepSeek's service."),
    ("docs/reference/providers.md", "YUUKI_TEST_LLAMA_URL", "It needs a llama.cpp server."),
    ("docs/install.md", "uv tool install", INSTALL),
    ("docs/terminal.md", "ssh mac-mini", SSH),
    ("hosts/electron/README.md", "npm ci", HOST),
    ("hosts/gpui/README.md", "cargo build", HOST),
    ("hosts/gpui/README.md", "./check --lint", HOST),
    ("hosts/swift/README.md", "make-app", MAC),
    ("hosts/webview/README.md", "scripts/install", HOST),
    ("protocol/README.md", "view[id] = line", "It is pseudocode. The conformance kit's host.py is the same in Python."),
]
UNRUN = {Example(page, phrase): reason for page, phrase, reason in _ROWS}
