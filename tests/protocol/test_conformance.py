"""The conformance kit is what the runtime says today, and a host of a few lines passes it."""

import json
import runpy

from tests.protocol.conformance_kit import KIT, generate


def test_the_cases_are_current(host, model, workspace):
    published = {path.name: path.read_text("utf-8") for path in (KIT / "cases").iterdir()}
    assert generate(host, model, workspace.parent) == published, "run: python -m tests.protocol.conformance_kit"


def test_the_reference_host_reaches_every_view_and_the_readme_lists_every_case():
    view_of, readme = runpy.run_path(str(KIT / "host.py"))["view_of"], (KIT / "README.md").read_text("utf-8")
    for case in (KIT / "cases").glob("*.jsonl"):
        assert view_of(case.read_bytes().splitlines()) == json.loads(case.with_suffix(".view.json").read_bytes()), case
        assert f"`{case.stem}`" in readme
