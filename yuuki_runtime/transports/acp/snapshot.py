"""Lines in the order of their changes, as records in the order of the conversation."""

from collections.abc import Iterable

from yuuki_runtime.transports.acp.runtime import Json


def snapshot(events: Iterable[Json]) -> list[Json]:
    view: dict[str, Json] = {}
    for event in events:
        if "seq" in event:
            view[event["id"]] = event
        elif event["type"] == "delta" and (record := view.get(event["id"])):
            record[event["field"]] = record.get(event["field"], "") + event["text"]
    records = sorted(view.values(), key=lambda record: record["pos"])
    # How a run ended is told after all that it did.
    last_of_run = {record.get("runId"): record["pos"] for record in records}
    return sorted(records, key=lambda record: (last_of_run.get(record["id"], record["pos"]), record["type"] == "run"))
