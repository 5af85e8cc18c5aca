import shutil
import subprocess
import sys

import pytest

from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def model_behind_tls(home, front):
    home.provider("mock", base_url=f"https://127.0.0.1:{front.port}/v1")


def test_only_the_user_can_add_an_authority_and_a_bad_certificate_is_not_retried(
    home, host, model, workspace, front, ca_file
):
    (workspace / ".yuuki").mkdir()
    (workspace / ".yuuki/config.toml").write_text(f'ca_file = "{ca_file}"')
    error = host.run("Hi")["error"]
    assert (error["code"], front.connections) == ("certificate", 1)
    assert f"127.0.0.1:{front.port}" in error["message"] and "ca_file" in error["message"]
    for unusable in "absent.pem", "config.toml", ".", "nul\0":
        home.set(ca_file=unusable)
        error = host.run("Hi")["error"]
        assert (error["code"], "`ca_file` names" in error["message"]) == ("certificate", True)
    home.set(ca_file="authority.pem")
    model.says("Hello")
    assert host.run("Hi")["status"] == "completed"


def test_ssl_cert_file_is_honoured(home, host, model, ca_file):
    home.env["SSL_CERT_FILE"] = ca_file
    model.says("Hello")
    assert host.run("Hi")["status"] == "completed"


@pytest.mark.skipif(sys.platform == "darwin" or not shutil.which("openssl"), reason="needs OpenSSL's own store")
def test_an_authority_in_the_systems_store_is_believed(home, host, model, ca_file):
    # The variable moves the folder that OpenSSL takes for the system's.
    shutil.move(ca_file, home.user)
    subprocess.run(["openssl", "rehash", home.user], check=True)
    home.env["SSL_CERT_DIR"] = str(home.user)
    model.says("Hello")
    assert host.run("Hi")["status"] == "completed"


def test_certificates_load_once_aside_and_never_for_plain_http(home, host, model, ca_file, tmp_path):
    loads, release = tmp_path / "loads", tmp_path / "release"
    (tmp_path / "sitecustomize.py").write_text(f"""
import os, ssl, time
real = ssl.SSLContext.load_verify_locations
def held(context, path, *rest):
    with open({str(loads)!r}, "a") as file:
        print(path, file=file)
    while not os.path.exists({str(release)!r}):
        time.sleep(0.01)
    real(context, path, *rest)
ssl.SSLContext.load_verify_locations = held
""")
    home.env["PYTHONPATH"] += f":{tmp_path}"
    home.set(ca_file=ca_file)
    home.provider("plain", base_url=model.url)
    model.says("Plain").says("One").says("Two")
    held = [host.submit("Hi", sessionId=host.new_session()) for _ in range(2)]
    eventually(loads.exists, "certificates to start loading")
    host.new_session(model="plain/scripted")
    assert host.run("Hi")["status"] == "completed"
    release.touch()
    assert [host.ending(run_id)["status"] for run_id in held] == ["completed"] * 2
    assert loads.read_text().count(ca_file) == 1
