import base64
import io
import os

from PIL import Image

from tests.support import steps


def save(path, size):
    Image.frombytes("RGB", size, os.urandom(size[0] * size[1] * 3)).save(path, "PNG", compress_level=0)
    return path.read_bytes()


def sent_images(request):
    parts = [part for content in request.contents("user") if isinstance(content, list) for part in content]
    return [base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts if "image_url" in part]


def read_artifact(host, artifact_id):
    data, offset = b"", 0
    while offset is not None:
        page = host.request("artifact.read", artifactId=artifact_id, offset=offset, encoding="base64")
        data, offset = data + base64.b64decode(page["text"]), page["next"]
    return data


def test_a_large_image_reaches_the_model_and_the_host_whole_also_in_a_fork(host, model, workspace):
    image = save(workspace / "shot.png", (1000, 1000))
    model.responds(steps.call("read_file", path="shot.png"), steps.call("list_files")).says("Noise.")
    host.run("Look")
    assert sent_images(model.last) == [image]
    assert read_artifact(host, host.only("tool", name="read_file")["display"]["artifactId"]) == image
    original = host.session_id
    host.session_id = host.request("session.fork", sessionId=original)["sessionId"]
    host.request("session.delete", sessionId=original)
    host.assert_usable()
    assert sent_images(model.last) == [image]


def test_one_image_is_stored_once_and_goes_with_its_last_session(host, home, model, workspace):
    size = len(save(workspace / "shot.png", (800, 800)))
    sessions = []
    for _ in range(10):
        sessions.append(host.new_session())
        model.calls("read_file", path="shot.png").says("Noise.")
        host.run("Look", attachments=["shot.png"])
    host.stop()
    assert size < (home.path / "yuuki.db").stat().st_size < 2 * size
    host.request("session.prune", olderThanDays=0)
    host.stop()
    assert (home.path / "yuuki.db").stat().st_size < size / 4


def test_an_oversize_image_is_shrunk_and_a_damaged_one_stays_out(host, model, workspace):
    whole = save(workspace / "wide.png", (4000, 100))
    (workspace / "cut.png").write_bytes(whole[:5000])
    (workspace / "page.png").write_text("<html>Sign in</html>")
    model.responds(*(steps.call("read_file", path=name) for name in ("wide.png", "cut.png", "page.png"))).says("Seen.")
    host.run("Look")
    assert [Image.open(io.BytesIO(data)).size for data in sent_images(model.last)] == [(2000, 50)]
    assert "not a whole" in model.last.results[1] and "<html>" in model.last.results[2]


def test_a_model_without_eyes_is_told_that_the_image_was_left_out(host, home, model, workspace):
    home.provider("mock", images=False)
    save(workspace / "shot.png", (4, 4))
    model.calls("read_file", path="shot.png").says("Pity.")
    host.run("Look")
    assert not sent_images(model.last) and "left out" in model.last.prompt
