"""Reads a record's `cut`, as a host gets it."""

from typing import Any


def cuts_of(record: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By field."""
    cuts = [record["cut"], *record["cut"].get("also", ())] if "cut" in record else []
    return {cut["field"]: cut for cut in cuts}
