"""`yuuki memory`: prints what is remembered, and where."""

import os
from argparse import ArgumentParser

from yuuki_runtime.cli.arguments import CommandParser, add_path
from yuuki_runtime.config.files import UnusableError, read_bytes, text_of
from yuuki_runtime.config.home import find_home
from yuuki_runtime.language import N_, _, translated
from yuuki_runtime.protocol.values import in_words
from yuuki_runtime.system.text import inert


def make_parser() -> ArgumentParser:
    parser = CommandParser("yuuki memory", description=_("Print the memory files. Change them with any editor."))
    parser.add_argument("scope", nargs="?", choices=("user", "workspace"), help=_("only this one"))
    add_path(parser.add_argument, "--workspace", "DIR", default=".")
    parser.add_argument("--path", action="store_true", help=_("print only paths, and make their folders"))
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    if not os.path.isdir(workspace := os.path.realpath(os.path.expanduser(options.workspace))):
        parser.error(inert(_("{workspace} is not a folder").format(workspace=workspace)))
    for scope, path in find_home().memory_files(workspace).items():
        if options.scope not in (None, scope):
            continue
        if options.path:
            # An editor would not save into a missing folder.
            path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.parent.mkdir(0o700, exist_ok=True)
            print(path)
        else:
            try:
                text = text_of(read_bytes(str(path))).strip() if path.is_file() else ""
            except UnusableError as error:
                parser.exit(
                    2, "yuuki: " + inert(translated(N_("{path} {error}.").format(path=path, error=error))) + "\n"
                )
            text = text or _("(empty)")
            print(inert(_("{subject}: {text}").format(subject=in_words(scope), text=f"{path}\n{text}\n")))
    return 0
