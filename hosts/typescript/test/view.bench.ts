import { bench } from "vitest";
import { message, viewOf } from "./messages.js";

let view = viewOf(10_000);
let pos = 10_000;

bench(
  "add a record to 10,000 and read the ids",
  () => {
    view.put(message(++pos));
    view.ids("s");
  },
  {
    time: 0,
    iterations: 1000,
    setup() {
      view = viewOf(10_000);
    },
  },
);
