import unicodedata

import pytest


@pytest.mark.parametrize(("in_rule", "on_disk"), [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("pattern", ["Café-Straße.txt", "./Café-Straße.txt", "*é-Straße.*"])
def test_a_deny_rule_holds_however_an_accent_is_written(host, workspace, pattern, in_rule, on_disk):
    (path := workspace / unicodedata.normalize(on_disk, "Café-Straße.txt")).write_text("made-up marker")
    host.new_session(mode="full", rules={"deny": {"read": [unicodedata.normalize(in_rule, pattern)]}})
    host.ending(host.request("tool.call", name="read_file", input={"path": path.name})["runId"])
    assert host.only("tool")["status"] == "denied"
