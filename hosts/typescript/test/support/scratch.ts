import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { ScriptedModel } from "./model.js";

export const CHECKOUT = fileURLToPath(new URL("../../../..", import.meta.url));

export interface Scratch {
  model: ScriptedModel;
  root: string;
  /** `YUUKI_HOME`. */
  home: string;
  workspace: string;
  env: Record<string, string>;
  /** The checkout's `yuuki`. */
  command: string;
  /** Runs it in the workspace, and returns its stdout. */
  yuuki(...args: string[]): Promise<string>;
  /** Starts the daemon with HTTP on a free port of loopback, and makes a code for an admin. */
  pairing(): Promise<{ url: string; code: string; link: string }>;
  /** Stops the daemon and the model, and removes the folders. */
  close(): Promise<void>;
}

/** A home whose model is scripted. `settings` is top-level TOML. */
export async function scratch(settings = 'mode = "ask"'): Promise<Scratch> {
  const model = await ScriptedModel.start();
  const root = realpathSync(mkdtempSync(join(tmpdir(), "yuuki-")));
  const folder = (name: string) => {
    mkdirSync(join(root, name));
    return join(root, name);
  };
  const [home, workspace] = [folder("yuuki"), folder("workspace")];
  const provider = `[providers.mock]\nwire = "openai-chat"\nbase_url = "${model.url}"`;
  writeFileSync(join(home, "config.toml"), `model = "mock/scripted"\n${settings}\n${provider}\n`);
  // Built from nothing, so that no key or proxy of whoever runs the tests gets in.
  const env = {
    PATH: process.env.PATH ?? "",
    HOME: folder("user"),
    YUUKI_HOME: home,
    LANG: "C.UTF-8",
    PYTHON_KEYRING_BACKEND: "keyring.backends.null.Keyring",
    HF_HUB_OFFLINE: "1",
    AWS_EC2_METADATA_DISABLED: "true",
  };
  const command = join(CHECKOUT, ".venv/bin/yuuki");
  const yuuki = async (...args: string[]) => (await promisify(execFile)(command, args, { env, cwd: workspace })).stdout;
  return {
    ...{ model, root, home, workspace, env, command, yuuki },
    async pairing() {
      await yuuki("daemon", "start", "--http", "0");
      return JSON.parse(await yuuki("daemon", "pair", "--admin", "--json"));
    },
    async close() {
      await yuuki("daemon", "stop").catch(() => {});
      model.close();
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
