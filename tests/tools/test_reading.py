import json
import os
import re
import unicodedata

import pytest

from yuuki_runtime.protocol.limits import TOOL_OUTPUT_BYTES


def test_lines_are_numbered_and_a_page_says_how_to_continue(call, tree):
    tree({"a.txt": "\ufeffone\r\ntwo\fmore\nthree\nfour", "empty": ""})
    assert call("read_file", path="a.txt")["result"] == "1\tone\n2\ttwo\fmore\n3\tthree\n4\tfour"
    page = call("read_file", path="a.txt", offset=2, limit=2)
    assert page["result"].startswith("2\ttwo\fmore\n3\tthree\n[") and "offset=4" in page["result"]
    assert page["display"] == {"kind": "excerpt", "path": "a.txt", "firstLine": 2, "lastLine": 3, "more": True}
    assert "only 4 line" in call("read_file", path="a.txt", offset=5)["result"]
    assert "ends before" in call("read_file", path="a.txt", column=50)["result"]
    assert "empty" in call("read_file", path="empty")["result"]


def test_following_the_pages_gives_the_whole_file_even_with_huge_lines(call, tree):
    lines = [*(f"line {n}" for n in range(2500)), "中文😀" * 12_000, "", "x" * 300_000, "end"]
    tree({"big": "\n".join(lines) + "\n"})
    got, position = {}, {}
    while True:
        result = call("read_file", path="big", **position)["result"]
        assert len(result.encode()) <= TOOL_OUTPUT_BYTES
        for number, text in re.findall(r"(?m)^(\d+)\t(.*)$", result):
            got[int(number)] = got.get(int(number), "") + text
        if not (position := {name: int(n) for name, n in re.findall(r"(offset|column)=(\d+)", result)}):
            break
    assert got == dict(enumerate(lines, 1))


def test_the_end_of_a_file_too_large_to_edit_can_be_read(call, tree):
    tree({"log": b"123456789\n" * 2_000_000 + b"last\n"})
    assert call("read_file", path="log", offset=2_000_001)["result"] == "2000001\tlast"
    assert "only 2000001 line" in call("read_file", path="log", offset=3_000_000)["result"]
    assert "larger than" in call("edit_file", path="log", old_text="last", new_text="x")["result"]


def test_what_is_not_text_gets_an_error_that_says_what_it_is(call, tree, workspace):
    tree({"bin": b"\x7fELF\0\0", "pic": b"\x89PNG\r\n\x1a\n\0", "folder/a": ""})
    os.mkfifo(workspace / "fifo")
    (workspace / "dangling").symlink_to("gone")
    for path, word in {
        "bin": "binary",
        "pic": "image",
        "folder": "find_files",
        "fifo": "pipe",
        "dangling": "link",
        "nothing": "does not exist",
        "bin/below": "does not exist",
        "a\0b": "NUL",
    }.items():
        read = call("read_file", path=path)
        assert read["status"] == "failed" and word in read["result"], read


def test_no_encoding_is_guessed(call, tree):
    tree({"gbk": "你好\n".encode("gbk"), "wide": "你好\n".encode("utf-16"), "stray": b"a\xffb\n"})
    for path, encoding, text in ("gbk", "gbk", "你好"), ("wide", "utf-16", "你好"), ("stray", "utf-8-lenient", "a�b"):
        refused = call("read_file", path=path)
        assert refused["status"] == "failed" and "UTF-8" in refused["result"] and "`encoding`" in refused["result"]
        assert call("read_file", path=path, encoding=encoding)["result"] == f"1\t{text}"
    for name in "klingon", "hex":
        assert "no text encoding" in call("read_file", path="gbk", encoding=name)["result"]


@pytest.mark.parametrize(
    ("on_disk", "typed"),
    [
        ("第3季度API清单.md", "第 3 季度 API 清单.md"),
        ("2024 年 报告/第3季度.md", "2024年报告/第 3 季度.md"),
        ("Shot 9.41\u202fAM.txt", "Shot 9.41 AM.txt"),
        ("设计\u3000文档[1]/说明.md", "设计 文档[1]/说明.md"),
        (unicodedata.normalize("NFD", "café.md"), "café.md"),
    ],
)
def test_a_read_falls_back_to_a_single_lookalike_and_says_so(call, tree, workspace, on_disk, typed):
    tree({on_disk: "found"})
    if (workspace / typed).exists():
        pytest.skip("this disk takes them for one name")
    read = call("read_file", path=typed)
    assert "look-alike" in read["result"] and read["result"].endswith("1\tfound")
    assert read["display"]["path"] == on_disk
    assert "look-alike" in call("search_text", pattern="found", path=typed)["result"]
    assert repr(on_disk) in call("edit_file", path=typed, old_text="found", new_text="x")["result"]
    write = call("write_file", path=typed, content="y")
    assert write["status"] == "failed" and repr(on_disk) in write["result"]
    assert [path.read_text() for path in workspace.rglob("*") if path.is_file()] == ["x"]


def test_a_folder_is_known_by_its_lookalike_and_gets_no_twin(call, tree, workspace):
    tree({"第3季度/a.md": "", "第1 2章": "", "my file": ""})
    assert call("list_files", path="第 3 季度")["result"].endswith("look-alike '第3季度'.]\na.md")
    assert call("find_files", path="第 3 季度", glob="*.md")["result"].startswith("第3季度/a.md\n[Nothing has")
    assert "'第3季度/b.md'" in call("write_file", path="第 3 季度/b.md", content="")["result"]
    assert not (workspace / "第 3 季度").exists()
    for other in "第12章", "myfile":
        assert call("write_file", path=other, content="")["status"] == "succeeded"


def test_two_lookalikes_are_an_error_and_the_exact_name_wins(call, tree):
    tree({"a\u202fb": "narrow", "a\u3000b": "wide"})
    read = call("read_file", path="a b")
    assert read["status"] == "failed" and "u202f" in read["result"] and "u3000" in read["result"]
    tree({"a b": "exact"})
    assert call("read_file", path="a b")["result"] == "1\texact"


def test_the_policy_judges_the_lookalike_itself(call, host, model, workspace):
    (workspace.parent / "secret").write_text("MADE-UP-MARKER")
    (workspace / "a\u202fb").symlink_to("../secret")
    assert call("read_file", path="a b", approve=False)["status"] == "denied"
    assert call("search_text", path="a b", pattern="M", approve=False)["status"] == "denied"
    assert call("edit_file", path="a b", old_text="UP", new_text="x", approve=False)["status"] == "denied"
    assert "MADE-UP-MARKER" not in json.dumps([host.lines, model.last.body])


def test_a_listing_is_sorted_and_shows_names_as_they_are(call, tree, workspace):
    tree({"设计 文档[1].md": "", "src/a.py": "", ".gitignore": "src\n"})
    (workspace / "loop").symlink_to("loop")
    names = [".gitignore", "loop", "src/", "设计 文档[1].md"]
    listing = call("list_files")
    assert listing["result"].split("\n") == listing["display"]["entries"] == names
    assert "not a directory" in call("list_files", path="src/a.py")["result"]


def test_a_long_listing_has_a_small_display(call, tree):
    tree({f"{n:03}": "" for n in range(300)})
    listing = call("list_files")
    assert listing["display"]["more"] and len(listing["display"]["entries"]) < 300
    assert listing["result"].endswith("299")


def test_file_info_reports_size_type_and_time(call, tree, workspace):
    tree({"a": "中文"})
    os.utime(workspace / "a", (86_400, 86_400))
    info = call("file_info", path="a")
    assert info["display"] == {"kind": "info", "path": "a", "fileType": "file", "size": 6, "modified": 86_400_000}
    assert "6 bytes" in info["result"] and "1970-01-02" in info["result"]
    assert call("file_info", path=".")["display"]["fileType"] == "directory"


@pytest.mark.usefixtures("any_bytes")
def test_a_name_that_is_not_utf8_breaks_nothing(call, tree, workspace):
    name = os.fsdecode(b"bad\xff")
    tree({name: "needle", "good": "needle"})
    assert call("list_files")["display"]["entries"] == ["bad�", "good"]
    assert call("find_files", glob="*")["result"].startswith("good\n[Skipped 1 ")
    assert call("search_text", pattern="needle")["result"].startswith("good\n1:needle\n[Skipped 1 ")
    (workspace / "link").symlink_to(name)
    assert call("read_file", path="link")["display"]["path"] == "bad�"
    assert "not valid UTF-8" in call("edit_file", path="link", old_text="needle", new_text="pin")["result"]
