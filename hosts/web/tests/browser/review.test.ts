import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Scratch, steps, until } from "@yuuki/client/testing";
import { expect, test } from "vitest";
import { blankPage, countOf, inBrowser, inShell, textOf } from "../support/fixtures";

type User = Awaited<ReturnType<typeof inShell | typeof inBrowser>>;

const write = (home: Scratch, path: string, text: string) => writeFileSync(join(home.workspace, path), text);
const read = (home: Scratch, path: string) => readFileSync(join(home.workspace, path), "utf8");
const has = (home: Scratch, path: string) => existsSync(join(home.workspace, path));

const prepare = (home: Scratch) => execFileSync("git", ["init", "-q"], { cwd: home.workspace, env: home.env });

async function writes({ model, send, record }: User, prompt: string, files: Record<string, string>) {
  const ended = await record("run", "completed").count();
  for (const [path, content] of Object.entries(files)) model.calls("write_file", { path, content });
  model.says("Written.");
  await send(prompt);
  await countOf(record("run", "completed")).toBe(ended + 1);
}

/** The agent writes `agent.txt`, and the user saves `notes.md` while its command runs. */
async function withUsersNotes({ home, model, send, record }: User) {
  model.calls("write_file", { path: "agent.txt", content: "agent\n" });
  model
    .calls("shell", { command: "touch t; echo wait''ing; until grep -qsr my.own .; do sleep 0.05; done; rm t" })
    .says("Done.");
  await send("Go");
  await textOf(record("tool").last()).toContain("waiting");
  write(home, "notes.md", "my own words\n");
  await record("run", "completed").waitFor();
}

test("a run's ending opens its changes, which are numbered and highlighted", async () => {
  const user = await inBrowser({ mode: "auto" });
  const { page, button } = user;
  await writes(user, "First", { "a.py": "x = 1\ny = 2\n", "b.txt": "b\n" });
  await writes(user, "Second", { "a.py": "x = 1\nimport os\nz = 3\n" });
  expect(await page.evaluate("window.yuukiHighlighter")).toBeUndefined();

  await button("1 file changed, +2 −1").click();
  const files = page.getByRole("listbox").getByRole("option");
  await textOf(files).toMatch(/a\.py\s+\+2 −1\s+Changed/);
  await textOf(page.locator(".changed-lines .removed")).toMatch(/^2\s+−\s+y = 2$/);
  await textOf(page.locator(".changed-lines .added").last()).toMatch(/^3\s+\+\s+z = 3$/);
  await textOf(page.locator(".hljs-keyword")).toBe("import");

  await page.getByRole("combobox", { name: "Which changes" }).selectOption({ label: "The whole session" });
  await textOf(page.getByRole("listbox")).toMatch(/a\.py\s+\+3 −0\s+New\s+b\.txt/);
});

test("files are read, ticked and undone by keyboard, and the conversation stays", async () => {
  const user = await inShell({ mode: "auto" });
  const { page, home, send, record } = user;
  await writes(user, "Write", { "a.js": "let a;\n", "b.js": "const b = 1;\n", "c.js": "var c;\n" });
  await send("/diff");
  await textOf(page.locator(".hljs-keyword")).toBe("let");
  for (const key of ["ArrowDown", "Space", "Enter", "j"]) await page.keyboard.press(key);
  await textOf(page.locator(".changed-lines:focus")).toContain("var c;");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);

  const undo = page.getByRole("dialog", { name: "Undo these files" });
  await textOf(undo).toMatch(/a\.js\s+Will be removed\s+c\.js\s+Will be removed/);
  await page.keyboard.press("Escape");
  await countOf(page.getByRole("dialog")).toBe(1);
  await page.keyboard.press("Enter");
  await undo.locator(".primary:enabled").press("Enter");
  await textOf(record("rewind")).toMatch(/Removed\s+a\.js\s+c\.js/);
  expect(["a.js", "b.js", "c.js"].filter((path) => has(home, path))).toEqual(["b.js"]);
  await textOf(record("message").first()).toBe("Write");
});

test("an uncertain file is shown with its diff, stays, and is named in the record", async () => {
  const user = await inShell({ mode: "auto", prepare });
  const { page, home, send, record, button } = user;
  await withUsersNotes(user);
  await button("Changes").click();
  await textOf(page.getByRole("option", { checked: false }).filter({ hasText: "New" })).toContain("notes.md");
  await button("Undo 1 file…").waitFor();
  await page.keyboard.press("Escape");

  await send("/undo");
  const dialog = page.getByRole("dialog");
  await textOf(dialog).toMatch(/nothing shows that the command changed them.*notes\.md\s+Will stay.*my own words/s);
  expect(await dialog.getByRole("checkbox", { name: "agent.txt" }).isChecked()).toBe(true);
  expect(await dialog.getByRole("checkbox", { name: "notes.md" }).isChecked()).toBe(false);
  await dialog.getByRole("button", { name: "Undo" }).click();
  await textOf(record("rewind")).toMatch(/Kept, as they may be your own changes\s+notes\.md/);
  expect([has(home, "agent.txt"), read(home, "notes.md")]).toEqual([false, "my own words\n"]);
});

test("an uncertain file goes when it is ticked, and a certain one stays when it is not", async () => {
  const user = await inShell({ mode: "auto", prepare });
  const { page, home, send, record } = user;
  await withUsersNotes(user);
  await send("/undo");
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("checkbox", { name: "agent.txt" }).uncheck();
  await dialog.getByRole("checkbox", { name: "notes.md" }).check();
  await textOf(dialog).toMatch(/agent\.txt\s+Will stay.*notes\.md\s+Will be removed/s);
  await dialog.getByRole("button", { name: "Undo" }).click();
  await record("rewind").waitFor();
  expect([has(home, "agent.txt"), has(home, "notes.md")]).toEqual([true, false]);
  await countOf(record("message")).toBe(0);
});

test("with every file unticked only the conversation goes, and a conflict is named", async () => {
  const user = await inShell({ mode: "auto" });
  const { page, home, send, record } = user;
  await writes(user, "Write", { "a.txt": "a\n", "b.txt": "b\n" });
  write(home, "b.txt", "mine\n");
  await send("/undo");
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("checkbox", { name: "a.txt" }).uncheck();
  await textOf(dialog).toMatch(/a\.txt\s+Will stay\s+Will be kept, as someone else changed them too\s+b\.txt/);
  await dialog.getByRole("button", { name: "Undo" }).click();
  await record("rewind").waitFor();
  expect([read(home, "a.txt"), read(home, "b.txt")]).toEqual(["a\n", "mine\n"]);
  await countOf(record("message")).toBe(0);
});

test("after a run from another browser, confirming undoes nothing and shows the new preview", async () => {
  const user = await inBrowser({ mode: "auto" });
  const { page, home, model, record, button } = user;
  await writes(user, "First", { "first.txt": "1\n" });
  await button("Undo").click();
  const dialog = page.getByRole("dialog");
  await textOf(dialog).toContain("first.txt");

  const other = await blankPage();
  await other.page.goto((await home.yuuki("web", "--no-open", "--port", new URL(user.link).port)).trim());
  await other.page.locator(".session").click();
  await other.record("run", "completed").waitFor();
  await writes({ ...user, ...other, model }, "Second", { "second.txt": "2\n" });

  await dialog.getByRole("button", { name: "Undo" }).click();
  await textOf(dialog).toMatch(/second\.txt\s+Will be removed.*Nothing was undone/s);
  expect([has(home, "first.txt"), has(home, "second.txt")]).toEqual([true, true]);
  expect([await record("rewind").count(), await record("run", "completed").count()]).toEqual([0, 2]);
  await dialog.getByRole("button", { name: "Undo" }).click();
  await until(() => !has(home, "first.txt") && !has(home, "second.txt"));
});

test("names and contents stay text, and a file without a diff says why, in Chinese too", async () => {
  const html = "<img src=x onerror=window.owned=1>";
  const user = await inBrowser({ mode: "full", prepare, locale: "zh-CN" });
  const { page, send, record } = user;
  await writes(user, "写", { [`${html}\u202e.html`]: `${html}\u200b\n` });
  await send("!printf '\\0\\1' > 图.bin");
  await countOf(record("run", "completed")).toBe(2);
  await send("/diff");
  const dialog = page.getByRole("dialog");
  await page.locator(".hljs-name").waitFor();
  await textOf(dialog.getByRole("listbox")).toContain(`${html}\\u202e.html`);
  await textOf(page.locator(".changed-lines")).toContain(`${html}\\u200b`);
  expect(await dialog.locator("img").count()).toBe(0);
  await dialog.getByRole("listbox").getByRole("option", { name: "图.bin" }).click();
  await textOf(dialog).toContain("它不是文本");
});

test("the view says when changes may be missing from it", async () => {
  const { page, model, send, record } = await inShell({ mode: "full" });
  model.calls("shell", { command: "sleep 60", background: true }).says("Started.");
  await send("Start");
  await record("run", "completed").waitFor();
  await send("/diff");
  await page.getByText("Some changes may be missing").click();
  await textOf(page.getByRole("dialog")).toMatch(/ran in the background.*sleep 60/s);
});

test("2,000 files and a diff of 20,000 lines are all reached on a phone, with few of them drawn", async () => {
  const { page, send, record, button } = await inShell({
    mode: "full",
    prepare,
    viewport: { width: 360, height: 640 },
  });
  await send("!mkdir many; seq 400000 | split -l 200 -a 4 -d - many/; seq -f 'x = %g' 20000 > z.py");
  await record("run", "completed").waitFor();
  await button("Changes").click();
  await textOf(page.getByRole("dialog").getByRole("status")).toBe("2001 files changed +420000 −0");
  await page.keyboard.press("End");
  await textOf(page.getByRole("listbox").getByRole("option", { selected: true })).toContain("z.py");
  const lines = page.getByRole("region", { name: "Changes to z.py" });
  await lines.press("End");
  await textOf(lines).toContain("x = 20000");
  await textOf(lines.locator(".hljs-number").last()).toBe("20000");
  expect(await page.locator("dialog *").count()).toBeLessThan(2000);
  expect((await lines.boundingBox())?.height).toBeGreaterThan(300);
});

test("the view asks before it loads more than 5,000 files", async () => {
  const { page, send, record, button } = await inShell({ mode: "full", prepare });
  await send("!mkdir many; seq 350000 | split -l 50 -a 4 -d - many/");
  await record("run", "completed").waitFor();
  await button("Changes").click();
  const status = page.getByRole("dialog").getByRole("status");
  await textOf(status).toMatch(/^[56]\d{3} files changed .* Show more$/s);
  await button("Show more").click();
  await textOf(status).toBe("7000 files changed +350000 −0");
});

test("the view reads the changes again on a refresh, and when the run ends", async () => {
  const { page, model, send, record, button } = await inShell({ mode: "full", prepare });
  const heldWrite = (path: string) => model.holds(["Next."], [steps.call("write_file", { path, content: "x\n" })]);
  const [first, second] = [heldWrite("a"), heldWrite("b")];
  model.says("Done.");
  await send("Go");
  await record("message", "streaming").waitFor();
  await button("Changes").click();
  await page.getByText("No changed files were recorded.").waitFor();
  first.release();
  await record("tool", "succeeded").waitFor();
  await button("Refresh").click();
  const status = page.getByRole("dialog").getByRole("status");
  await textOf(status).toBe("1 file changed +1 −0");
  second.release();
  await textOf(status).toBe("2 files changed +2 −0");
});
