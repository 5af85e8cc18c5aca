"""The terminal UI: a host like any other, on `yuuki_runtime.client`. `docs/terminal.md` is the manual."""
