from tests.skills.files import problems, put


def sent(host, model, text, **fields):
    model.says("Done.")
    assert host.run(text, **fields)["status"] == "completed"
    return model.last.prompt


def test_the_message_stays_as_typed_and_the_model_gets_the_expansion_for_good(host, model, workspace):
    file = put(workspace / ".claude/commands/review.md", "---\ndescription: Review\n---\nReview $ARGUMENTS closely.")
    assert sent(host, model, "/review a.py") == "Review a.py closely."
    assert host.only("message", role="user")["text"] == "/review a.py"
    file.unlink()
    host.restart()
    sent(host, model, "More")
    assert model.last.contents("user") == ["Review a.py closely.", "More"]


def test_arguments_fill_their_places_and_none_is_lost(host, model, workspace):
    cases = [
        ("$2 then $1", '"a b" don\'t', "don't then a b"),
        ("$0 and $1 and $ARGUMENTS[1]", "a b", "a and b and b"),
        ("修复$ARGUMENTS的问题", "$1 \\d", "修复$1 \\d的问题"),
        ("It costs $1.50 or $10.", "x", "It costs $1.50 or $10.\n\nARGUMENTS: x"),
        ("Only $1", "a b", "Only a\n\nARGUMENTS: a b"),
        ("awk '{print $2}'", "", "awk '{print $2}'"),
        ("\\$1 is $1", "a", "$1 is a"),
        ("---\narguments: [issue, branch]\n---\n$issue on <$branch>, $issues", "7", "7 on <>, $issues"),
        ("---\narguments: issue branch\n---\n$branch is $1", "7 main", "main is main\n\nARGUMENTS: 7 main"),
    ]
    for number, (template, typed, expected) in enumerate(cases):
        put(workspace / f".yuuki/commands/c{number}.md", template)
        assert sent(host, model, f"/c{number} {typed}") == expected
    put(workspace / "n.txt", "attached")
    assert sent(host, model, "/c4 a", attachments=["n.txt"]).startswith("Only a\n\n[Attached file: n.txt]")


def test_a_prompt_that_only_starts_with_a_slash_stays(host, model, workspace):
    put(workspace / ".claude/commands/usr.md", "Expanded.")
    for text in "/usr/bin/env is missing", "/tmp is full", "/", "// a comment", " /usr":
        assert sent(host, model, text) == text


def test_the_palette_lists_what_works_and_a_broken_command_fails_by_name(host, model, home, workspace):
    put(workspace / ".claude/commands/git/commit.md", "---\nargument-hint: [scope] [text]\n---\n# Commit it\nNow.")
    put(home.path / "commands/mine.md", "---\nargument-hint: [text]\ndescription: Mine\n---\nMine.")
    put(home.user / ".claude/commands/outside.md", "Not with YUUKI_HOME.")
    bad = put(workspace / ".claude/commands/bad.md", "---\ndescription: x\nText")
    (bad.parent / "key.md").symlink_to(put(workspace / ".env", "TOKEN=made-up"))
    palette = host.request("command.list")
    assert [(x["name"], x["description"], x["argumentHint"]) for x in palette["commands"]] == [
        ("git:commit", "Commit it", "[scope] [text]"),
        ("init", "Write AGENTS.md for this project, or improve it", "[what to include]"),
        ("mine", "Mine", "[text]"),
        ("review", "Have the model review your changes", "[branch, commit or path]"),
    ]
    assert len(palette["problems"]) == 2 and "made-up" not in str(palette)
    assert sent(host, model, "/commit") == "# Commit it\nNow."
    assert str(bad) in problems(host) and str(bad) in host.run("/bad")["error"]["message"]
    assert host.request("command.list", sessionId=host.session_id) == palette
    assert host.request("command.list", name="Commit")["commands"] == palette["commands"][:1]
    assert str(bad) in host.refused("command.list", name="bad")["message"]
    assert "put a space before it" in host.refused("command.list", name="nope")["message"]


def test_init_and_review_are_built_in_until_the_user_has_their_own(host, model, workspace):
    assert "create AGENTS.md" in sent(host, model, "/init")
    review = sent(host, model, "/review main")
    assert "invent nothing.\n\nThe user reads English." in review and review.endswith("\n\nARGUMENTS: main")
    put(workspace / ".yuuki/commands/Init.md", "My init.")
    put(workspace / ".yuuki/commands/code/review.md", "My review.")
    assert (sent(host, model, "/init"), sent(host, model, "/review")) == ("My init.", "My review.")
    assert [each["name"] for each in host.request("command.list")["commands"]] == ["Init", "code:review"]


def test_a_built_in_command_names_the_language_of_the_user(home, host, model):
    home.set(language="zh")
    host.restart()
    for command in "/init", "/review":
        assert "The user reads Chinese." in sent(host, model, command)
