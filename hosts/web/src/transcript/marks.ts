import type { AnyRecord } from "@yuuki/client";

/** What the outermost element of each drawn record carries, for tests and shells. */
export const marks = (record: AnyRecord) => ({
  "data-id": record.id,
  "data-type": record.type,
  "data-status": "status" in record ? record.status : undefined,
});
