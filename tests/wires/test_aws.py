"""Bedrock takes an API key, or else AWS credentials."""

import hashlib
import hmac
from datetime import datetime
from urllib.parse import quote

import httpx
import pytest

from tests.wires.conftest import MODELS, replies
from yuuki_runtime.providers import aws

KEYS = {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "example-secret"}


@pytest.fixture(autouse=True)
def bedrock(home, model):
    home.provider("bedrock", base_url=model.url, region="eu-west-1")
    home.set(model=f"bedrock/{MODELS['bedrock']}", max_retries=0)


def assert_signed(request, secret):
    """As the server checks it, from what arrived."""
    fields = dict(field.split("=") for field in request.headers["authorization"].split(" ", 1)[1].split(", "))
    scope, names = fields["Credential"].partition("/")[2], fields["SignedHeaders"]
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(["POST", quote(request.path), "", headers, names, hashlib.sha256(request.raw).hexdigest()])
    text = ["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, hashlib.sha256(canonical.encode()).hexdigest()]
    key = f"AWS4{secret}".encode()
    for part in *scope.split("/"), "\n".join(text):
        key = hmac.digest(key, part.encode(), "sha256")
    assert (key.hex(), scope.partition("/")[2]) == (fields["Signature"], "eu-west-1/bedrock/aws4_request")


def test_the_signature_matches_a_known_one(monkeypatch):
    from botocore.credentials import ReadOnlyCredentials

    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2027, 1, 1))
    url = httpx.URL("https://bedrock-runtime.us-east-1.amazonaws.com/model/us.amazon.nova-micro-v1%3A0/converse-stream")
    headers = aws._sign(ReadOnlyCredentials(*KEYS.values(), None), "us-east-1", "POST", str(url), b"{}")
    assert headers["authorization"].endswith("=0c3f731e9147135b6222cd750c5c8a74eaee6e744267c1a32a23c449b3956200")


def test_an_api_key_goes_before_credentials(home, host, model):
    home.env |= {**KEYS, "AWS_BEARER_TOKEN_BEDROCK": "made-up-bedrock-key"}
    replies(model, "bedrock", "Hi.")
    host.run("Hello")
    assert model.last.headers["authorization"] == "Bearer made-up-bedrock-key"


def test_credentials_are_looked_for_again_after_each_failure(home, host, model):
    def store(secret, more=""):
        path.write_text(f"[default]\naws_access_key_id = AKIDEXAMPLE\naws_secret_access_key = {secret}\n{more}")

    path = home.user / ".aws" / "credentials"
    path.parent.mkdir()
    error = host.run("Hello")["error"]
    assert error["code"] == "missing_key" and "AWS_BEARER_TOKEN_BEDROCK" in error["message"]
    path.write_text("not a settings file")
    assert host.run("Hello")["error"]["code"] == "auth" and not model.requests

    store("made-up-first-secret", "aws_session_token = made-up-session-token")
    model.fails(403, "The canonical string should have been x-amz-security-token:made-up-session-token")
    error = host.run("Hello")["error"]
    assert error["code"] == "auth" and "made-up-session-token" not in error["message"]
    assert model.last.headers["x-amz-security-token"] == "made-up-session-token"
    assert_signed(model.last, "made-up-first-secret")

    store("made-up-second-secret")
    model.fails(403, "The security token included in the request is expired")
    replies(model, "bedrock", "Hi.")
    assert host.run("Hello")["status"] == "completed"
    assert_signed(model.last, "made-up-second-secret")


def test_a_missing_extra_names_the_command_that_adds_it(home, host, tmp_path):
    (tmp_path / "botocore.py").write_text("raise ModuleNotFoundError('botocore')")
    home.env |= {**KEYS, "PYTHONPATH": f"{tmp_path}:{home.env['PYTHONPATH']}"}
    assert "[aws]'" in host.run("Hello")["error"]["message"]
