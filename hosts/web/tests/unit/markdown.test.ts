import { createElement } from "react";
import { renderToStaticMarkup } from "react-dom/server";
import { expect, test, vi } from "vitest";
import { lex } from "../../src/text/lex";

vi.stubGlobal("navigator", { languages: ["en"] });
const { Markdown } = await import("../../src/text/Markdown");

const TEXT =
  "# Title\n\nOne\ntwo\n\n1. a\n\n2. b\n\n   c\n\n```js\nx\n\ny\n```\n\nHead\n===\n\n| a |\n|---|\n| 1 |\n\n> q\n\nend **重点：**后";

test("parsing as the text grows gives what parsing it whole gives", () => {
  let lexed = lex("");
  for (let length = 1; length <= TEXT.length; length++) {
    lexed = lex(TEXT.slice(0, length), lexed);
    expect(lexed.blocks).toEqual([...lex(lexed.text).blocks]);
  }
});

test("blocks that are behind the end are not parsed again", () => {
  const earlier = lex(TEXT);
  expect(lex(`${TEXT} more`, earlier).blocks[0]).toBe(earlier.blocks[0]);
});

test("a finished message is parsed once, however often it is drawn", async () => {
  const { Lexer } = await import("marked");
  const parsing = vi.spyOn(Lexer.prototype, "lex");
  const props = { text: TEXT, owner: {} };
  const [first, second] = [1, 2].map(() => renderToStaticMarkup(createElement(Markdown, props)));
  expect(first).toContain("<strong>重点：</strong>");
  expect(second).toBe(first);
  expect(parsing).toHaveBeenCalledTimes(1);
});

test.each([
  ["| a | b |\n|---|---|\n| `x|y` | LOSTCELL |", "<td><code>x|y</code></td><td>LOSTCELL</td>"],
  ["a | b\n---|---\n1 | 2 | 3 | 4\n\nafter", "<td>2 | 3 | 4</td>"],
  ["see pkg/__init__.py and **__main__.py**", "see pkg/__init__.py and <strong>__main__.py</strong>"],
  ["note[^1]\n\n[^1]: FOOT", "<p>note[^1]</p><p>[^1]: FOOT</p>"],
  ["[unused]: WORD", "[unused]: WORD"],
  ["handlers[0](event)", "handlers[0](event)"],
  ['[a](https://example.com "TITLE")', "a (TITLE)"],
  ["5~10，20~30 ~~old~~", "5~10，20~30 <del>old</del>"],
])("no text vanishes from %j", (text, drawn) => {
  expect(renderToStaticMarkup(createElement(Markdown, { text, owner: {} }))).toContain(drawn);
});
