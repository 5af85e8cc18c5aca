"""The commands in a shell example."""

import os
import shlex

import tree_sitter_bash
from tree_sitter import Language, Parser, Query, QueryCursor

BASH = Language(tree_sitter_bash.language())
COMMANDS = Query(BASH, "(command) @command")


def commands(script):
    """The words of each, without variable assignments and redirections."""
    root = Parser(BASH).parse(script.encode()).root_node
    assert not root.has_error, f"this is not bash: {script}"
    nodes = QueryCursor(COMMANDS).captures(root).get("command", [])
    parts = ([node.child_by_field_name("name"), *node.children_by_field_name("argument")] for node in nodes)
    return [shlex.split(b" ".join(part.text for part in each).decode()) for each in parts]


def yuuki_commands(script):
    """The arguments of each, also where `ssh`, `uv run` or Yuuki itself starts it."""
    return [
        words[at + 1 :]
        for words in commands(script)
        for at, word in enumerate(words)
        if os.path.basename(word) == "yuuki" and (at == 0 or (words[at + 1 :] and _starts_it(words[:at])))
    ]


def _starts_it(before):
    return before[-1] == "--" or "ssh" in before or (os.path.basename(before[0]) == "uv" and "run" in before)
