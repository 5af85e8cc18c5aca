import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { steps } from "@yuuki/client/testing";
import { expect, test } from "vitest";
import { countOf, inBrowser, inShell, textOf, typedIn } from "../support/fixtures";

test("a whole task through yuuki web: an approval, a reload and a cancel", async () => {
  const { page, model, home, send, record, transcript } = await inBrowser();
  expect(page.url()).not.toContain("pair");
  model.responds(
    steps.reasoning("A note, then."),
    steps.text("Saving **it**."),
    steps.call("write_file", { path: "note.md", content: "hi\n" }),
  );
  const writing = model.holds(["Saved. Next"], [" never shown"]);
  await send("Save a note");

  await textOf(page.getByTestId("approval")).toContain("+hi");
  expect(existsSync(join(home.workspace, "note.md"))).toBe(false);
  await page.reload();
  await page.getByTestId("allow-once").click();
  await writing.reached;
  await textOf(record("message", "streaming")).toBe("Saved. Next");
  expect(readFileSync(join(home.workspace, "note.md"), "utf8")).toBe("hi\n");
  await textOf(record("tool", "succeeded")).toContain("+hi");

  await page.reload();
  await textOf(record("message", "streaming")).toBe("Saved. Next");
  await page.getByTestId("stop").click();
  await textOf(record("run", "cancelled")).toContain("Stopped");
  await textOf(record("message", "partial")).toContain("Saved. Next");
  await countOf(page.getByTestId("stop")).toBe(0);

  expect(await transcript.locator("strong").innerText()).toBe("it");
  expect(await transcript.innerText()).not.toContain("A note, then.");
  await transcript.getByRole("button", { name: "Reasoning" }).click();
  await textOf(transcript).toContain("A note, then.");
});

test("a denial's note reaches the model, and a scope spares the next approval", async () => {
  const { page, model, home, send, record } = await inShell();
  const write = (content: string) => model.calls("write_file", { path: "a.txt", content });
  write("one");
  write("two");
  write("three").says("Done.");
  await send("Write");
  await page.getByPlaceholder("If you deny it").fill("Say two");
  await page.keyboard.press("Enter");
  await textOf(page.getByTestId("approval")).toContain("+two");
  await page.getByTestId("allow-session").click();
  await record("run", "completed").waitFor();
  expect(JSON.stringify(model.requests[1].messages.at(-1))).toContain("Say two");
  expect(readFileSync(join(home.workspace, "a.txt"), "utf8")).toBe("three");
  expect(await record("approval").allInnerTexts()).toEqual([
    "Denied · Say two",
    expect.stringMatching(/^Allowed for the session: ./),
  ]);
});

test("a wider grant is shown once, and spares the calls like it", async () => {
  const { page, model, send, record } = await inShell();
  model.calls("shell", { command: "mkdir a" }).calls("shell", { command: "mkdir -p b/c" }).says("Done.");
  await send("Make them");
  await page.getByTestId("grants-wider").check();
  expect((await page.getByTestId("approval").innerText()).split("mkdir *")).toHaveLength(2);
  // The choice holds when the card is opened.
  await page.getByRole("button", { name: "Show all", exact: true }).click();
  await page.getByTestId("allow-user").click();
  await record("run", "completed").waitFor();
  expect(await record("approval").allInnerTexts()).toEqual(["Allowed in every workspace: mkdir *"]);
});

test("a question takes a choice or free text", async () => {
  const { page, model, send, record, button } = await inShell();
  model
    .calls("ask_user", { question: "Which colour?", choices: ["Red", "Blue"] })
    .calls("ask_user", { question: "Why?" })
    .says("Good.");
  await send("Paint");
  await button("Blue").click();
  await textOf(record("question", "pending")).toContain("Why?");
  await page.getByLabel("Your own answer").fill("It is calm");
  await button("Answer").click();
  await record("run", "completed").waitFor();
  expect(await record("question").allInnerTexts()).toEqual(["Which colour? · Blue", "Why? · It is calm"]);
});

test("a steer reaches the run, and a queued prompt runs after it", async () => {
  const { model, send, record } = await inShell();
  const gate = model.holds(["Looking."], [steps.call("list_files")]);
  model.says("Steered.").says("Second.");
  await send("First");
  await record("message", "streaming").waitFor();
  await send("Be brief");
  await record("steer", "pending").waitFor();
  await send("Then this", "Alt+Enter");
  await record("run", "queued").waitFor();
  gate.release();
  await countOf(record("run", "completed")).toBe(2);
  expect(await record("message").allInnerTexts()).toEqual([
    "First",
    "Looking.",
    "Be brief",
    "Steered.",
    "Then this",
    "Second.",
  ]);
});

test("a stop hands waiting text back, once, and leaves the draft alone", async () => {
  const { page, model, send, record, composer } = await inShell();
  model.holds(["Working"]);
  await send("First");
  await record("message", "streaming").waitFor();
  await send("a steer");
  await send("a queued prompt", "Alt+Enter");
  await record("run", "queued").waitFor();
  await composer.fill("half typed");
  await page.getByTestId("stop").click();
  const returned = expect.poll(() => page.getByTestId("unsent").locator(".grow").allInnerTexts());
  await returned.toEqual(["a steer", "a queued prompt"]);
  await page.reload();
  await record("run", "cancelled").first().waitFor();
  await countOf(page.getByTestId("unsent")).toBe(2);
  expect(await composer.inputValue()).toBe("half typed");
});

test("a queued prompt can be taken back", async () => {
  const { model, send, record, composer, button } = await inShell();
  model.holds(["Working"]);
  await send("First");
  await record("message", "streaming").waitFor();
  await send("Later", "Alt+Enter");
  await record("run", "queued").waitFor();
  await button("Take back").click();
  await typedIn(composer).toBe("Later");
  await countOf(record("run", "running")).toBe(1);
});

test("calls are drawn by their display, and the filter leaves only them", async () => {
  const { page, model, send, record, button } = await inShell({
    mode: "full",
    prepare: ({ workspace }) => writeFileSync(join(workspace, "a.txt"), "a needle\n"),
  });
  model.calls("update_plan", { items: [{ text: "Look around", status: "in_progress" }] });
  model.calls("search_text", { pattern: "needle" }).calls("no_such_tool", { wish: "rain" });
  model.calls("shell", { command: "printf 'so%s' far; sleep 60" });
  await send("Go");
  await textOf(record("tool", "running")).toContain("sofar");
  await textOf(record("plan")).toContain("Look around");
  await textOf(record("tool", "failed")).toContain('"wish": "rain"');
  await page.getByRole("button", { name: /Search for/ }).click();
  await textOf(record("tool").nth(1)).toContain("a.txt:1 a needle");
  await button("Tools only").click();
  await countOf(record("message")).toBe(0);
  await countOf(record("tool")).toBe(4);
});

test("an undo shows what it would do, and then does it", async () => {
  const { page, model, home, send, record, button } = await inShell({ mode: "auto" });
  model.calls("write_file", { path: "made.txt", content: "x" }).says("Made.");
  await send("Make a file");
  await button("Undo").click();
  const dialog = page.getByRole("dialog");
  await textOf(dialog).toMatch(/made\.txt\s+Will be removed/);
  expect(existsSync(join(home.workspace, "made.txt"))).toBe(true);
  await dialog.getByRole("button", { name: "Undo" }).click();
  await textOf(record("rewind")).toContain("made.txt");
  await countOf(record("message")).toBe(0);
  expect(existsSync(join(home.workspace, "made.txt"))).toBe(false);
});

test("output that was cut can be read whole", async () => {
  const { page, send, record, button } = await inShell({ mode: "full" });
  await send("!seq 40000");
  await record("run", "completed").waitFor();
  await button(/Read all/).click();
  await textOf(page.getByRole("dialog")).toContain("\n20000\n");
  await button("Show more").click();
  await textOf(page.getByRole("dialog")).toContain("\n40000");
});

test("a failed run says why, and usage is shown", async () => {
  const { page, model, send, record, button } = await inShell();
  model.says("Hi.").fails(400, "No such luck.");
  await send("Hello");
  await textOf(record("run", "completed")).toContain("120 in · 30 out");
  await send("Again");
  await textOf(record("run", "failed")).toContain("No such luck.");
  await button("Usage").click();
  await button("By model").click();
  await textOf(page.getByRole("dialog")).toMatch(/scripted\s+\d\s+120/);
});

test("a background command streams, and can be stopped", async () => {
  const { model, send, record } = await inShell({ mode: "full" });
  model.calls("shell", { command: "printf 'lis%s' tening; sleep 60", background: true }).says("Started.");
  await send("Serve");
  await record("run", "completed").waitFor();
  await textOf(record("job", "running")).toContain("listening");
  await record("job").getByRole("button", { name: "Stop" }).click();
  await record("job", "stopped").waitFor();
});

test("a run that is longer than a page still shows its ending after a reload", async () => {
  const { page, model, send, record } = await inShell();
  for (let round = 0; round < 11; round++) model.responds(...Array(20).fill(steps.call("list_files")));
  model.fails(400, "No such luck.");
  await send("Go");
  await record("run", "failed").waitFor();
  await page.reload();
  await textOf(record("run", "failed")).toContain("No such luck.");
});
