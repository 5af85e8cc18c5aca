"""What enters the history is checked, and what a provider keeps refusing can be taken out."""

import base64

import pytest

from tests.support import steps
from tests.tools.test_images import save, sent_images


def test_images_and_texts_reach_the_model(host, model, workspace):
    image = save(workspace / "shot.jpg", (8, 8))
    pasted = {"data": base64.b64encode("\ufeff日志".encode()).decode(), "name": "log.txt"}
    model.says("Seen.")
    host.run("Look", attachments=["shot.jpg", pasted])
    assert sent_images(model.last) == [image] and "log.txt]\n日志" in model.last.prompt[0]["text"]
    prompt = host.only("message", role="user", text="Look")
    assert [attached["mediaType"] for attached in prompt["attachments"]] == ["image/png", "text/plain"]


def test_what_is_not_what_it_claims_is_refused_before_it_is_stored(host, workspace):
    files = {"page.png": b"<html>", "a.pdf": b"%PDF-1.7", "gbk.txt": "你好".encode("gbk"), "big.txt": b"x" * 5_000_000}
    for name, data in files.items():
        (workspace / name).write_bytes(data)
    session_id = host.new_session()
    for name in (*files, "absent", "."):
        error = host.refused("run.start", sessionId=session_id, text="Look", attachments=[{"path": name}])
        assert (error["code"], error["message"].startswith(name)) == ("bad_attachment", True)
    assert not host.records("run")


def test_run_attaches_a_file(cli, model, workspace):
    (workspace / "notes.txt").write_text("the codename is kumo")
    model.says("Kumo.")
    assert cli("run", "What is it?", "--attach", "notes.txt").code == 0 and "kumo" in model.last.prompt


@pytest.mark.parametrize(
    ("kind", "fields", "results"), [("tool", {"name": "read_file"}, 1), ("message", {"text": "Reading."}, 0)]
)
def test_a_result_that_a_filter_refuses_can_be_dropped(host, model, workspace, kind, fields, results):
    (workspace / "a.txt").write_text("forbidden words")
    model.responds(steps.text("Reading."), steps.call("read_file", path="a.txt"), steps.call("list_files"))
    model.fails(400, "This text is not acceptable.")
    assert host.run("Read")["error"]["code"] == "bad_request" and len(model.requests) == 2
    host.request("record.drop", recordId=host.only(kind, **fields)["id"])
    assert host.only(kind, **fields)["removed"] == "dropped"
    host.assert_usable()
    assert not any(b"forbidden" in request.raw for request in model.requests[2:])
    assert len(model.last.results) == results


def test_a_prompt_with_a_refused_image_can_be_dropped(host, model, workspace):
    save(workspace / "shot.png", (8, 8))
    model.fails(400, "unknown variant `image_url`")
    host.run("Look", attachments=["shot.png"])
    host.request("record.drop", recordId=host.only("message")["id"])
    host.assert_usable()
    assert not sent_images(model.last)


def test_a_folder_is_refused_in_words_for_a_person(host):
    assert "Attach its files" in host.refused("run.start", text="Hi", attachments=["."])["message"]
