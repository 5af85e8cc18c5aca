"""The `yuuki` command itself."""

from yuuki_runtime import __version__


def test_help_names_the_commands(cli):
    finished = cli("--help")
    assert finished.code == 0
    assert {"run", "serve", "sessions", "schema"} <= set(finished.stdout.split())


def test_the_version_is_the_packages(cli):
    assert cli("--version").stdout == f"yuuki {__version__}\n"


def test_an_unknown_command_is_bad_usage(cli):
    finished = cli("fly")
    assert (finished.code, finished.stdout) == (2, "")
    assert "fly" in finished.stderr


def test_the_ui_without_a_terminal_points_to_run(cli):
    finished = cli()
    assert (finished.code, finished.stdout) == (2, "")
    assert "needs a terminal" in finished.stderr
    assert "yuuki run" in finished.stderr


def test_only_the_ui_loads_textual(cli):
    imported = cli("sessions", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "yuuki_runtime.engine" in imported
    assert "textual" not in imported
