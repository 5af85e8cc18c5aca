"""The figures in docs/reference/limits.md are those of the constants that they link to."""

import re

from tests.support.home import CHECKOUT

PAGE = CHECKOUT / "docs" / "reference" / "limits.md"
UNITS = {"KiB": 1024, "MiB": 1024**2}


def constant(path, name):
    """Read, not imported, since some modules need an extra."""
    sources = (CHECKOUT / "yuuki_runtime" / "protocol" / "limits.py").read_text() + path.read_text()
    values = {}
    for found, expression in re.findall(r"(?m)^([A-Z_]+) = ([\dA-Z_.*<\- ]+)$", sources):
        if all(word in values for word in re.findall(r"[A-Z][A-Z_]*", expression)):
            values[found] = eval(expression, {}, values)
    return values.get(name)


def test_each_linked_figure_is_its_constant():
    links = re.findall(r'\[([\d,.]+) ?(\w*)\]\((\S+) "(\w+)"\)', PAGE.read_text())
    stale = [
        (path, name)
        for figure, unit, path, name in links
        if float(figure.replace(",", "")) * UNITS.get(unit, 1) != constant(PAGE.parent / path, name)
    ]
    assert len(links) > 100 and not stale
