import type { Usage } from "@yuuki/client";
import { locale } from ".";

const compact = new Intl.NumberFormat(locale, { notation: "compact", maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 4 });
const clock = new Intl.DateTimeFormat(locale, { hour: "numeric", minute: "2-digit" });
const day = new Intl.DateTimeFormat(locale, { month: "short", day: "numeric" });

// A figure that nobody reported is not zero, and a plus marks a sum that leaves out requests.
const figure = (format: Intl.NumberFormat) => (value?: number | null, leftOut?: number) =>
  value == null ? "–" : format.format(value) + (leftOut ? "+" : "");
export const count = figure(compact);
export const cost = figure(dollars);

// Rounded down, so that 100% means all. Empty if it was not reported.
export const cachedShare = ({ input, cachedInput }: Pick<Usage, "input" | "cachedInput">) =>
  input && cachedInput != null ? `${Math.min(100, Math.floor((100 * cachedInput) / input))}%` : "";

export const size = (bytes: number) =>
  bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;

export const when = (time: number) =>
  (new Date(time).toDateString() === new Date().toDateString() ? clock : day).format(time);

export const folderName = (path: string) => path.split("/").findLast(Boolean) ?? path;

/** Those of the parts that are there, in one line. */
export const joined = (...parts: unknown[]) => parts.filter(Boolean).join(" · ");
