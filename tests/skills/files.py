def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def skill(parent, name, description="Does a thing.", body="Follow these steps.", more=""):
    return put(parent / name / "SKILL.md", f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n").parent


def system(model):
    return model.last.contents("system")[0]


def problems(host):
    return "\n".join(notice["text"] for notice in host.records("notice", kind="extension"))
