import { type AnyRecord, View } from "../src/index.js";

export const message = (pos: number, fields: object = {}) =>
  ({ type: "message", id: `m${pos}`, sessionId: "s", seq: pos, pos, text: "", ...fields }) as AnyRecord;

export function viewOf(count: number): View {
  const view = new View();
  for (let pos = 1; pos <= count; pos++) view.put(message(pos));
  return view;
}
