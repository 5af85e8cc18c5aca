/**
 * Walks through the UI's states with the real daemon, and saves each in screenshots/, to be looked at.
 * An argument is a pattern for the pictures to save, as in `npm run screenshots -- 'zh-phone-light/.*trust'`.
 */
import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, scratch, steps, until } from "@yuuki/client/testing";
import type { Locator, Page } from "playwright-core";
import { en } from "../src/labels/en";
import { zh } from "../src/labels/zh";
import { launch, newPage } from "./support/browser";
import { faultyProxy } from "./support/proxy";
import { userOf } from "./support/user";

const FILTER = new RegExp(process.argv[2] ?? "");
const SCREENS = { desktop: { width: 1280, height: 800 }, phone: { width: 360, height: 640 } };
const SOURCE = "def total(items):\n    return sum(item.price for item in items)\n";
const TEST = "from cart import total\n\n\ndef test_empty():\n    assert total([]) == 0\n";
const CODE = "```python\ntotal([Item(price=3, quantity=2)])  # 6\n```";
const FORMULA = String.raw`$$T = \sum_{i=1}^{n} p_i q_i \left(1 - \frac{d_i}{100}\right)$$`;
const LONG_CODE = `\`\`\`python\n${SOURCE}\n\ndef discounted(items, percent=10):  # ${"long ".repeat(20)}\n    return total(items) * (1 - percent / 100)\n\`\`\``;
const TICKETS = `from mcp.server.mcpserver import MCPServer

server = MCPServer("tickets")


@server.tool()
def file_ticket(title: str) -> str:
    return title


server.run()
`;
const STORY = {
  en: {
    labels: en,
    prompt: "The cart total ignores quantities. Can you fix it?",
    opening: "I'll find where the total is computed.",
    plan: ["Find the calculation", "Multiply by the quantity", "Check the result"],
    answer: `Fixed. \`total()\` now multiplies each price by its **quantity**:\n\n${CODE}\n\n| Cart | Before | After |\n|---|---|---|\n| 2 × $3 | $3 | $6 |\n\n- Empty carts still give 0.\n- See [the docs](https://example.com).`,
    test: "Add a test",
    tested: "I added one.",
    next: ["Add discounts too", "Keep it simple", "Then update the changelog"],
    question: { question: "Do discounts apply before or after tax?", choices: ["Before tax", "After tax"] },
    formulas: `## The total\n\nWith a price $p_i$ and a quantity $q_i$:\n\n${FORMULA}\n\n> Round only at the end.\n\n${LONG_CODE}`,
  },
  zh: {
    labels: zh,
    prompt: "购物车总价没有算数量，帮我修一下",
    opening: "我先看看总价是在哪里计算的。",
    plan: ["找到计算位置", "乘以数量", "检查结果"],
    answer: `**已修复：**\`total()\` 现在会把单价乘以数量。\n\n${CODE}\n\n| 购物车 | 修改前 | 修改后 |\n|---|---|---|\n| 2 × ¥3 | ¥3 | ¥6 |\n\n- 空购物车仍然返回 0。\n- 参见[文档](https://example.com)。`,
    test: "加一个测试",
    tested: "已添加。",
    next: ["再加上折扣", "保持简单", "然后更新变更日志"],
    question: { question: "折扣是在税前还是税后计算？", choices: ["税前", "税后"] },
    formulas: `## 总价\n\n设单价为 $p_i$，数量为 $q_i$：\n\n${FORMULA}\n\n> 最后再四舍五入。\n\n${LONG_CODE}`,
  },
};

// In their order. A tour is left out if the filter wants none of its pictures.
const STATES = {
  task: [
    "pairing",
    "first-start",
    "model",
    "welcome",
    "workspace",
    "mode",
    "approval",
    "suggestions",
    "answer",
    "ending",
    "review",
    "review-uncertain",
    "undo-files",
    "undo",
    "undone",
    "question",
    "hidden-characters",
    "running",
    "lost",
    "unknown-outcome",
    "failed",
    "tools-only",
    "sessions",
  ],
  settings: [
    "reasoning",
    "notice",
    "trust",
    "servers",
    "grants",
    "revoke",
    "general",
    "add-provider",
    "providers",
    "edit-provider",
    "remove-provider",
    "devices",
    "revoke-device",
    "pair",
    "pairing-code",
    "usage",
    "details",
    "fork",
    "sessions",
    "context",
  ],
  cards: [
    "plan",
    "plan-opened",
    "long-diff",
    "long-diff-opened",
    "command",
    "access",
    "unsandboxed",
    "read-outside",
    "fetch",
    "tool",
    "connection",
    "sub-agent",
    "admin-only",
    "settled",
  ],
  prompts: [
    "no-grants",
    "no-trust",
    "no-servers",
    "commands",
    "unknown-command",
    "formulas",
    "dictation",
    "long-output",
    "summary",
    "silent",
    "handed-back",
    "retry",
    "unsent",
    "unsent-elsewhere",
    "no-matches",
    "delete",
  ],
  extras: [
    "pairing-error",
    "update",
    "risk",
    "connection",
    "denied",
    "grants",
    "job",
    "back-off",
    "stopped",
    "image",
    "conflicts",
    "full-text",
  ],
} as const;
type Tour = keyof typeof STATES;
type State = (typeof STATES)[Tour][number];
type Language = keyof typeof STORY;

const browser = await launch();
try {
  for (const language of ["en", "zh"] as const) {
    await tour(language);
    await settingsTour(language);
    await cardsTour(language);
    await promptsTour(language);
    await extrasTour(language);
  }
} finally {
  await browser.close();
}

function pictures(language: Language, tour: Tour, state: string) {
  const number = String((STATES[tour] as readonly string[]).indexOf(state) + 1).padStart(2, "0");
  const all = Object.entries(SCREENS)
    .reverse()
    .flatMap(([screen, size]) =>
      (["dark", "light"] as const).map((colorScheme) => ({
        ...{ screen, size, colorScheme },
        name: `${language}-${screen}-${colorScheme}/${tour}-${number}-${state}`,
      })),
    );
  return all.filter(({ name }) => FILTER.test(name));
}

function isWanted(language: Language, tour: Tour): boolean {
  return STATES[tour].some((state) => pictures(language, tour, state).length > 0);
}

function camera(page: Page, language: Language, tour: Tour) {
  return async (state: State, subject?: Locator) => {
    for (const { screen, size, colorScheme, name } of pictures(language, tour, state)) {
      await page.setViewportSize(size);
      await page.emulateMedia({ colorScheme });
      await page.waitForTimeout(80);
      await subject?.scrollIntoViewIfNeeded();
      const drawer = page.getByRole("button", { name: STORY[language].labels.sessions, exact: true });
      if (
        ["sessions", "no-matches"].includes(state) &&
        screen === "phone" &&
        !(await page.locator(".drawer-open").count())
      )
        await drawer.click();
      await page.screenshot({ path: `screenshots/${name}.png` });
    }
    await page.setViewportSize(SCREENS.desktop);
  };
}

async function cardsTour(language: Language) {
  if (!isWanted(language, "cards")) return;
  const { labels: t, ...story } = STORY[language];
  const home = await scratch('mode = "plan"');
  const { model } = home;
  const outside = join(home.root, "prices.csv");
  writeFileSync(outside, "tea,3\n");
  const server = join(home.root, "tickets.py");
  writeFileSync(server, TICKETS);
  await home.yuuki("mcp", "add", "tickets", "--", join(CHECKOUT, ".venv/bin/python"), server);
  const { page } = await newPage(browser, { locale: language });
  const { send, button, record } = userOf(page);
  const shoot = camera(page, language, "cards");
  // The first card waits for the MCP server to start.
  page.setDefaultTimeout(60_000);
  const card = page.getByTestId("approval");
  let answered = "";
  async function nextCard() {
    await page.locator(`[data-testid=approval]:not([data-id="${answered}"]) [data-testid=deny]:enabled`).waitFor();
    answered = (await card.getAttribute("data-id")) ?? "";
  }
  async function shootCard(state: State, answer = "deny", opened?: State) {
    await nextCard();
    await shoot(state);
    if (opened) {
      await card.locator("header button").click();
      await shoot(opened);
    }
    await page.getByTestId(answer).click();
  }
  try {
    const plan = story.plan.map((text) => `## ${text}\n\n${story.opening}\n\n${CODE}`).join("\n\n");
    model.calls("exit_plan_mode", { plan });
    model.calls("write_file", { path: "tests/checkout/discounts/test_cart_totals.py", content: TEST.repeat(8) });
    model.calls("shell", { command: "mkdir -p build/reports" });
    model.calls("shell", { command: "touch report", access: { hosts: ["example.invalid"], read: [outside] } });
    model.calls("shell", { command: "touch report", unsandboxed: true });
    model.calls("read_file", { path: outside }).calls("web_fetch", { url: `${model.url}/models` });
    model.calls("mcp__tickets__file_ticket", { title: story.prompt });
    model.calls("shell", { command: `curl -sS --noproxy '' ${model.url}/models` });
    model.calls("delegate", { tasks: [{ title: story.test, prompt: story.test }] });
    model.calls("write_file", { path: "test_cart.py", content: TEST }).says(story.tested);
    model.calls("write_file", { path: outside, content: "tea,4\n" }).says(story.tested);
    await page.goto((await home.yuuki("web", "--no-open", "--port", "0")).trim());
    await button(`${t.mode}: ${language === "en" ? "Plan" : "规划"}`).waitFor();
    await send(story.prompt);
    await shootCard("plan", "allow-once", "plan-opened");
    await shootCard("long-diff", "deny", "long-diff-opened");
    for (const state of ["command", "access", "unsandboxed", "read-outside", "fetch", "tool"] as const)
      await shootCard(state);
    await nextCard();
    await page.getByTestId("allow-once").click();
    await shootCard("connection");
    await shootCard("sub-agent", "allow-once");
    await nextCard();

    const guest = await newPage(browser, { locale: language });
    await guest.page.goto(JSON.parse(await home.yuuki("daemon", "pair", "--json")).link);
    await guest.page.locator(".session").first().click();
    await guest.page.locator("[data-testid=deny]:enabled").waitFor();
    await camera(guest.page, language, "cards")("admin-only");
    await guest.page.close();
    await page.getByTestId("deny").click();
    await record("run", "completed").waitFor();
    await shoot("settled");
  } finally {
    await page.close();
    await home.close();
  }
}

async function promptsTour(language: Language) {
  if (!isWanted(language, "prompts")) return;
  const { labels: t, ...story } = STORY[language];
  const home = await scratch('mode = "ask"\nidle_timeout = 30');
  const { model } = home;
  const helper = [join(CHECKOUT, ".venv/bin/python"), join(CHECKOUT, "tests/client/speech_helper.py"), home.root];
  appendFileSync(join(home.home, "config.toml"), `[speech]\nhelper = ${JSON.stringify(helper)}\n`);
  const link = new URL((await home.yuuki("web", "--no-open", "--port", "0")).trim());
  const network = await faultyProxy(Number(link.port));
  link.port = String(network.port);
  const { page } = await newPage(browser, { locale: language });
  const { send, button, record, composer } = userOf(page);
  const shoot = camera(page, language, "prompts");
  try {
    await page.goto(link.href);
    await button(t.settings).click();
    for (const tab of ["grants", "trust", "servers"] as const) {
      await button(t.tabs[tab]).click();
      await page.locator(".vacant").waitFor();
      await shoot(`no-${tab}`);
    }
    await page.keyboard.press("Escape");
    await composer.pressSequentially("/");
    await page.getByRole("option").first().waitFor();
    await shoot("commands");
    await send("/nothing here");
    await page.locator(".toast").waitFor();
    await shoot("unknown-command");
    await page.locator(".toast button").click();
    model.says(story.formulas);
    await send(story.prompt);
    await record("run", "completed").waitFor();
    await page.locator("math").first().waitFor();
    await shoot("formulas");
    await button(t.dictate).click();
    await page.getByText(t.dictationStates.recording).waitFor();
    await shoot("dictation");
    await button(t.cancelDictation).click();

    await send("!seq 100000");
    await record("run", "completed").nth(1).waitFor();
    await shoot("long-output");
    model.says(story.opening);
    await send("/compact");
    await record("run", "completed").nth(2).waitFor();
    await shoot("summary");

    model.holds();
    await send(story.test);
    await record("notice").locator(".retry").waitFor();
    await shoot("silent");
    await page.locator("input[type=file]").setInputFiles("README.md");
    await page.locator(".attachment").waitFor();
    await send(story.next[2] as string, "Alt+Enter");
    await record("run", "queued").waitFor();
    await composer.fill(story.next[1] as string);
    await button(t.stop).click();
    await page.locator("[data-testid=unsent][data-status=returned]").waitFor();
    await shoot("handed-back");
    model.fails(400, "The request is not valid.");
    await send(story.test);
    await record("run", "failed").locator(".retry").waitFor();
    await shoot("retry");

    network.fail("cut");
    await page.getByTestId("connection").waitFor();
    await send(story.prompt);
    await page.locator("[data-testid=unsent][data-status=waiting]").waitFor();
    await shoot("unsent");
    await button(t.newSession).click();
    await page.waitForTimeout(500);
    await shoot("unsent-elsewhere");
    model.says(story.tested);
    network.mend();
    await page.getByPlaceholder(t.search).fill("zebra");
    await page.getByText(t.noMatches).waitFor();
    await shoot("no-matches");
    await page.getByPlaceholder(t.search).fill("");
    await page.locator(".session").first().click();
    await button(t.sessionDetails).click();
    await button(new RegExp(`^${t.delete} `)).click();
    await shoot("delete");
  } finally {
    await page.close();
    network.close();
    await home.close();
  }
}

async function extrasTour(language: Language) {
  if (!isWanted(language, "extras")) return;
  const { labels: t, ...story } = STORY[language];
  const home = await scratch();
  const { model } = home;
  const [config, manifest] = [join(home.home, "config.toml"), join(home.root, "latest.json")];
  writeFileSync(manifest, JSON.stringify({ version: "99.0.0", url: "https://example.com", notes: story.tested }));
  const settings = `update_manifest = ${JSON.stringify(manifest)}\nreview.model = "mock/scripted"\n`;
  writeFileSync(config, settings + readFileSync(config, "utf8"));
  writeFileSync(join(home.workspace, "cart.py"), SOURCE);
  const { page } = await newPage(browser, { locale: language });
  const { send, button, record } = userOf(page);
  const shoot = camera(page, language, "extras");
  const close = () => page.keyboard.press("Escape");
  const allow = page.locator("[data-testid=allow-once]:enabled");
  page.setDefaultTimeout(45_000);
  try {
    const link = (await home.yuuki("web", "--no-open", "--port", "0")).trim();
    await page.goto(new URL(link).origin);
    await page.getByLabel(t.pairCode).fill("AAAAA-AAAAA");
    await button(t.pair).click();
    await page.locator(".problem").waitFor();
    await shoot("pairing-error");
    await page.goto(link);
    await button(t.settings).click();
    await button(t.checkForUpdate).click();
    await page.getByText(t.getUpdate).waitFor();
    await shoot("update", page.getByTestId("update"));
    await close();

    model.calls("shell", { command: "mkdir -p build/reports" }).says("medium: It makes folders in the workspace.");
    model.calls("web_fetch", { url: `${model.url}/models` }).says(story.tested);
    await send(story.test);
    await allow.waitFor();
    await shoot("risk");
    await page.getByPlaceholder(t.denyNote).fill(story.next[1] as string);
    await page.getByTestId("deny").click();
    await record("tool", "denied").waitFor();
    await allow.waitFor();
    await shoot("connection");
    await page.getByTestId("allow-session").click();
    await record("run", "completed").waitFor();
    await shoot("denied");
    await button(t.settings).click();
    await button(t.tabs.grants).click();
    await page.getByRole("dialog").locator("li").first().waitFor();
    await shoot("grants");
    await close();

    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "cart.png", mimeType: "image/png", buffer: await page.screenshot() });
    await button(`${t.remove} cart.png`).waitFor();
    model.calls("edit_file", { path: "cart.py", old_text: "item.price", new_text: "item.price * item.quantity" });
    model
      .calls("shell", { command: "echo Listening; sleep 600; touch done", background: true })
      .says("low: It only waits.");
    for (let attempt = 0; attempt < 8; attempt++) model.fails(503, "The server is overloaded.");
    await send(story.prompt);
    await page.locator(".picture[src]").waitFor();
    await allow.click();
    await record("tool", "waiting").filter({ hasText: "Listening" }).waitFor();
    await allow.click();
    await record("job", "running").waitFor();
    await shoot("job");
    await record("notice").first().waitFor();
    await shoot("back-off");
    await page.getByTestId("stop").click();
    await record("run", "cancelled").waitFor();
    await shoot("stopped");
    await shoot("image", page.locator(".picture"));
    writeFileSync(join(home.workspace, "cart.py"), TEST);
    await send("/undo");
    await page.locator(".preview").waitFor();
    await shoot("conflicts");
    await close();
    await send("!seq 100000");
    await record("run", "completed").nth(1).waitFor();
    await page.locator("button.cut").last().click();
    await button(t.showMore).waitFor();
    await shoot("full-text");
  } finally {
    await page.close();
    await home.close();
  }
}

async function settingsTour(language: Language) {
  if (!isWanted(language, "settings")) return;
  const { labels: t, ...story } = STORY[language];
  const home = await scratch();
  const { model } = home;
  const servers = {
    notes: { command: "./tools/notes-server", args: ["--folder", "docs"] },
    tickets: { command: "./tools/tickets" },
  };
  writeFileSync(join(home.workspace, ".mcp.json"), JSON.stringify({ mcpServers: servers }));
  appendFileSync(join(home.home, "config.toml"), "context_window = 32000\n");
  const { page } = await newPage(browser, { locale: language });
  const { send, button, record } = userOf(page);
  const shoot = camera(page, language, "settings");
  const top = page.getByRole("dialog").last();
  const press = (name: string | RegExp) => top.getByRole("button", { name, exact: true }).first().click();
  const close = () => page.keyboard.press("Escape");
  async function shootAfter(name: string | RegExp, state: State, ready = "h2") {
    await press(name);
    await top.locator(ready).first().waitFor();
    await shoot(state);
  }
  try {
    // A headless browser would say that notifications are blocked.
    await page.addInitScript('Object.defineProperty(Notification, "permission", { value: "default" })');
    await page.goto((await home.yuuki("web", "--no-open", "--port", "0")).trim());
    await send("/reasoning");
    await shoot("reasoning");
    await press(/^(High|高)/);
    model.calls("shell", { command: "touch cart.py" }).says(story.answer);
    await send(story.prompt);
    await button(t.reviewTrust).waitFor();
    await page.locator("[data-testid=allow-once]:enabled").waitFor();
    await shoot("notice");
    await button(t.scopes.project).click();
    await record("run", "completed").waitFor();
    await button(t.reviewTrust).click();
    await shootAfter(`${t.accept}: notes`, "trust", ".tag.good");
    await shootAfter(t.tabs.servers, "servers", "li");
    await shootAfter(t.tabs.grants, "grants", "li");
    await shootAfter(new RegExp(`^${t.revoke} `), "revoke");
    await close();
    await shootAfter(t.tabs.general, "general");
    await press(t.tabs.providers);
    await press(t.addProvider);
    await top.getByLabel(t.apiKey).fill("sk-made-up-0123456789");
    await shoot("add-provider");
    await shootAfter(t.save, "providers", "li + li");
    await press(`${t.edit} deepseek`);
    await top.getByLabel(t.baseUrl).fill(model.url);
    await shootAfter(t.connect, "edit-provider", ".problem");
    await close();
    await shootAfter(`${t.remove} deepseek`, "remove-provider");
    await close();
    await shootAfter(t.tabs.devices, "devices", "li");
    await shootAfter(new RegExp(`^${t.unpair} `), "revoke-device");
    await close();
    await shootAfter(t.pairDevice, "pair");
    await shootAfter(t.makeCode, "pairing-code", "img");
    await close();
    await close();
    await button(t.usage).click();
    await shootAfter(t.usageBy.session, "usage", ".link");
    await close();
    await button(t.sessionDetails).click();
    await shoot("details");
    await press(t.fork);
    await button(t.forkOf(story.prompt)).waitFor();
    await shoot("fork");
    await shoot("sessions");
    await send("/context");
    await top.locator(".shares").waitFor();
    await shoot("context");
  } finally {
    await page.close();
    await home.close();
  }
}

async function tour(language: Language) {
  if (!isWanted(language, "task")) return;
  const { labels: t, ...story } = STORY[language];
  const home = await scratch();
  const { model } = home;
  writeFileSync(join(home.home, "config.toml"), `[providers.deepseek]\nbase_url = "${model.url}"\n`);
  writeFileSync(join(home.workspace, "cart.py"), SOURCE);
  mkdirSync(join(home.workspace, "tests"));
  execFileSync("git", ["init", "-q"], { cwd: home.workspace });
  const { page } = await newPage(browser, { locale: language });
  const { send, button, record, composer, transcript } = userOf(page);
  const shoot = camera(page, language, "task");
  async function shootDialog(opener: string | RegExp, state: State) {
    await button(opener).last().click();
    await page.waitForTimeout(400);
    await shoot(state);
    await page.keyboard.press("Escape");
  }

  try {
    const link = (await home.yuuki("web", "--no-open", "--port", "0")).trim();
    await page.goto(new URL(link).origin);
    await shoot("pairing");
    await page.goto(link);
    await button(t.setUpModel).waitFor();
    await shoot("first-start");
    await button(t.setUpModel).click();
    await page.getByLabel(t.apiKey).fill("sk-made-up-0123456789");
    await button(t.connect).click();
    await button("other").waitFor();
    await shoot("model");
    await button(t.useModel).click();
    await page.getByText(t.welcome).waitFor();
    await shoot("welcome");
    await shootDialog(new RegExp(`^${t.workspace}`), "workspace");
    await shootDialog(`${t.mode}: ${language === "en" ? "Ask" : "询问"}`, "mode");

    model.responds(
      steps.reasoning("The total is probably a plain sum."),
      steps.text(story.opening),
      steps.call("search_text", { pattern: "def total" }),
    );
    model.calls("edit_file", { path: "cart.py", old_text: "item.price", new_text: "item.price * item.quantity" });
    model.calls("shell", { command: "grep -n quantity cart.py" }).says(story.answer);
    await send(story.prompt);
    await page.locator("[data-testid=allow-once]:enabled").waitFor();
    await shoot("approval");
    await page.getByTestId("allow-once").click();
    await record("run", "completed").waitFor();
    await composer.pressSequentially("@");
    await page.getByRole("option").first().waitFor();
    await shoot("suggestions");
    await composer.fill("");
    await shoot("answer");
    model.calls("shell", {
      command: "touch started; until grep -qsr -e ^- --include=*.md .; do sleep 0.05; done; rm started",
    });
    model.calls("write_file", { path: "tests/test_cart.py", content: TEST }).says(story.tested);
    await send(story.test);
    await page.locator("[data-testid=allow-once]:enabled").click();
    await until(() => existsSync(join(home.workspace, "started")));
    writeFileSync(join(home.workspace, "notes.md"), story.plan.map((text) => `- ${text}\n`).join(""));
    await record("tool", "waiting").filter({ hasText: "test_cart" }).waitFor();
    await page.locator("[data-testid=allow-once]:enabled").click();
    await record("run", "completed").nth(1).waitFor();
    await shoot("ending");
    await page.locator(".header").getByRole("button", { name: t.changes }).click();
    await page.locator(".hljs-keyword").first().waitFor();
    await shoot("review");
    await page.keyboard.press("j");
    await shoot("review-uncertain");
    await shootDialog(t.undoTicked(2), "undo-files");
    await page.keyboard.press("Escape");
    await send("/undo");
    await page.locator(".changed-lines").waitFor();
    await shoot("undo");
    await page.getByRole("dialog").getByRole("button", { name: t.undo, exact: true }).click();
    await record("rewind").waitFor();
    await shoot("undone");

    const statuses = ["done", "in_progress", "pending"];
    model.calls("update_plan", { items: story.plan.map((text, index) => ({ text, status: statuses[index] })) });
    model.calls("ask_user", story.question).calls("shell", { command: "touch a\u202eb; echo started; sleep 60" });
    await send(story.next[0] as string);
    await record("question", "pending").locator("input:enabled").waitFor();
    await shoot("question");
    await button(story.question.choices[0] as string).click();
    await page.locator("[data-testid=allow-once]:enabled").waitFor();
    await shoot("hidden-characters");
    await page.getByTestId("allow-once").click();
    await record("tool", "running").waitFor();
    await send(story.next[1] as string);
    await send(story.next[2] as string, "Alt+Enter");
    await page.locator("input[type=file]").setInputFiles("public/icon.svg");
    await shoot("running");
    await button(`${t.remove} icon.svg`).click();

    process.kill(JSON.parse(await home.yuuki("daemon", "status", "--json")).pid, "SIGKILL");
    await page.getByTestId("connection").waitFor();
    await shoot("lost");
    await home.yuuki("daemon", "start", "--http", new URL(link).port);
    await record("tool", "unknown").waitFor();
    await shoot("unknown-outcome");
    model.fails(401, "The key is not valid.");
    await send(story.next[0] as string);
    await record("run", "failed").waitFor();
    await shoot("failed");
    await button(t.toolsOnly).click();
    await transcript.press("Home");
    await shoot("tools-only");
    await shoot("sessions");
  } finally {
    await page.close();
    await home.close();
  }
}
