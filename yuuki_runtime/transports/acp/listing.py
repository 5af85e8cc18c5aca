"""A session as an editor lists it."""

from datetime import UTC, datetime

from yuuki_runtime.transports.acp.runtime import Json


def heading(session: Json) -> Json:
    updated = datetime.fromtimestamp(session["times"]["updated"] / 1000, UTC)
    return {"title": session["title"] or None, "updatedAt": updated.isoformat(timespec="milliseconds")}


def listed(session: Json) -> Json:
    return {"sessionId": session["id"], "cwd": session["workspace"], **heading(session)}
