import { common, createLowlight } from "lowlight";
import { expect, test } from "vitest";
import { parseDiff, tokensOf } from "../../src/text/lines";

const highlighter = createLowlight(common);
const HEAD = "diff --git a/x b/x\n--- a/x\n+++ b/x\n";

test("lines are numbered on both sides, and one that looks like a header is kept", () => {
  const lines = parseDiff(`${HEAD}@@ -7,2 +9,2 @@\n same\n--- a/y\n+++ b/y\n@@ -20 +22,0 @@\n-last\n\\ No newline\n`);
  expect(lines.map(({ kind, before, after, text }) => [kind, before, after, text])).toEqual([
    ["meta", undefined, undefined, "@@ -7,2 +9,2 @@"],
    ["same", 7, 9, "same"],
    ["removed", 8, undefined, "-- a/y"],
    ["added", undefined, 10, "++ b/y"],
    ["meta", undefined, undefined, "@@ -20 +22,0 @@"],
    ["removed", 20, undefined, "last"],
    ["meta", undefined, undefined, "\\ No newline"],
  ]);
});

test("a change of mode is shown", () => {
  const lines = parseDiff("diff --git a/x b/x\nold mode 100644\nnew mode 100755\n");
  expect(lines.map(({ text }) => text)).toEqual(["old mode 100644", "new mode 100755"]);
});

test("a string that spans lines is highlighted on its own side only", () => {
  const lines = parseDiff(`${HEAD}@@ -1,2 +1 @@\n-"""\n-return\n+return\n`);
  const classes = lines.slice(2).map((line) => tokensOf(line, "a.PY", highlighter)[0]?.className);
  expect(classes).toEqual(["hljs-string", "hljs-keyword"]);
});

test.each(["a.py", "a.html", "a.md", "Makefile", "a.constructor", "a.__proto__", "a.unknown", "a."])(
  "highlighting %s changes no text",
  (path) => {
    const texts = ["<b>&amp;</b>", "", "\tx = '中文\r' # \0", "y".repeat(5000), "/* open", "end"];
    const lines = parseDiff(`${HEAD}@@ -0,0 +1,6 @@\n${texts.map((text) => `+${text}\n`).join("")}`).slice(1);
    const drawn = lines.map((line) => tokensOf(line, path, highlighter).map(({ text }) => text));
    expect(drawn.map((pieces) => pieces.join(""))).toEqual(texts);
  },
);
