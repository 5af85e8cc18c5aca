import re
import shutil

from tests.support.home import CHECKOUT


def test_the_documented_tool_takes_one_file_and_one_registry_line(spawn_host, model, tmp_path):
    tools = shutil.copytree(CHECKOUT / "yuuki_runtime", tmp_path / "copy" / "yuuki_runtime") / "tools"
    (tools / "roll_dice.py").write_text(
        re.search(r"(?s)```python\n(.*?)```", (CHECKOUT / "docs/reference/tools.md").read_text())[1]
    )
    registry = tools / "registry.py"
    registry.write_text(registry.read_text().replace("NAMES = (", 'NAMES = (\n    "roll_dice",'))
    host = spawn_host(env={"PYTHONPATH": str(tmp_path / "copy")})
    model.calls("roll_dice", sides=1).says("One.")
    host.run("Roll")
    assert host.only("tool", status="succeeded")["output"] == "Rolled 1."
