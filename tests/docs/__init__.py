"""The examples in the docs, taken from the Markdown itself. `python -m tests.docs` lists how each one is checked.

A new block needs nothing if it is TOML for `config.toml`, or JSONL of the protocol. Otherwise it needs one of:

- a row in `SCRIPTS` of `test_shell.py`, to be run by bash in a scratch home;
- a test with `@runs`;
- a row in `unrun.py`, with the reason. Its `yuuki` commands are then parsed, and the tests that it names must exist.
"""
