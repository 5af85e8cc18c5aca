"""Finds and reads the skills on some shelves. It blocks."""

import os
import re
import unicodedata
from typing import NamedTuple

from yuuki_runtime.config.reading import UnusableError
from yuuki_runtime.extensions.prompts.base import Prompt
from yuuki_runtime.extensions.prompts.document import read_document
from yuuki_runtime.extensions.prompts.shelves import Shelf, broken
from yuuki_runtime.extensions.skills.skill import Skill

DEPTH = 3
MAX_NAME_CHARACTERS = 64


class Catalogue(NamedTuple):
    """`skills` are in order of name."""

    skills: list[Skill]
    broken: list[Prompt]
    problems: list[str]


def read_catalogue(shelves: list[Shelf]) -> Catalogue:
    """Of two skills with one name, that of the earlier shelf counts."""
    found, skills = Catalogue([], [], []), dict[str, Skill]()
    for shelf in shelves:
        for path in filter(_is_skill_file, shelf.walk(DEPTH, found.problems.append, _is_skill_folder)):
            folder_name = os.path.basename(os.path.dirname(path))
            try:
                skill = _skill(shelf, path, folder_name)
                skills.setdefault(skill.name, skill)
            except UnusableError as error:
                found.broken.append(broken("skill", shelf.prefix + folder_name, path, error))
                found.problems.append(found.broken[-1].description)
    return found._replace(skills=[skills[name] for name in sorted(skills)])


def _is_skill_file(path: str) -> bool:
    return os.path.basename(path).lower() == "skill.md"


def _is_skill_folder(names: list[str]) -> bool:
    return any(map(_is_skill_file, names))


def _skill(shelf: Shelf, path: str, folder_name: str) -> Skill:
    file, folder = shelf.resolve(path), shelf.resolve(os.path.dirname(path))
    fields, body = document = read_document(file)
    if not fields.get("description"):
        raise UnusableError("needs a `description` in front matter between two `---` lines")
    # The convention wants a lower-case name that is also the folder's. Many skills stray, and work elsewhere.
    name = re.sub(r"[\s/]+", "-", unicodedata.normalize("NFC", fields.get("name") or folder_name))
    if len(name) > MAX_NAME_CHARACTERS:
        raise UnusableError(f"has a name of more than {MAX_NAME_CHARACTERS} characters")
    uses_plugin = shelf.prefix and "${CLAUDE_PLUGIN_ROOT}" in body
    return Skill(
        name=shelf.prefix + name,
        description=" ".join(filter(None, [fields["description"], fields.get("when-to-use")])),
        argument_hint=fields.get("argument-hint", ""),
        body=shelf.placed(body).replace("${CLAUDE_SKILL_DIR}", folder),
        file=file,
        folder=folder,
        readable=(shelf.boundary if uses_plugin else folder, file),
        for_model=not document.flag("disable-model-invocation", default=False),
        for_user=document.flag("user-invocable", default=True),
    )
