/** What the runtime would give a new session, and the keys that it has. */
import type { KeyStatus, Result } from "@yuuki/client";
import { create } from "zustand";
import { adoptLanguage } from "../labels";
import { can, client } from "./connection";
import type { Choices } from "./place";

interface Setup extends Choices, Pick<Result<"settings.get">, "modes" | "reasoningLevels"> {
  /** Absent until the runtime has answered. */
  keys?: KeyStatus[];
  /** What `config.toml` states. A device that is no admin gets nothing. */
  stated?: { language?: string; reasoning?: string; providers?: Record<string, unknown> };
  error?: string | null;
}

export const useSetup = create<Setup>(() => ({}));

export async function refreshSetup(): Promise<void> {
  // A replay has no settings.
  if (!can("settings.get")) return;
  const [{ settings, effective, error, modes, reasoningLevels }, { keys }, folder] = await Promise.all([
    client.request("settings.get"),
    client.request("key.list").catch(() => ({ keys: [] })),
    client.request("path.list").catch(() => undefined),
  ]);
  const { model, mode } = (effective ?? {}) as Choices;
  const defaults = { model: model ?? undefined, mode, workspace: folder?.path };
  useSetup.setState({ ...defaults, keys, error, stated: settings, modes, reasoningLevels });
  if (effective) adoptLanguage(effective.language as string | undefined);
}

export async function saveSettings(settings: Record<string, unknown>): Promise<void> {
  await client.request("settings.save", { settings });
  await refreshSetup();
}

export const lacksModel = ({ model, keys, error }: Setup) =>
  keys !== undefined && !error && !model && !keys.some(({ source }) => source);
