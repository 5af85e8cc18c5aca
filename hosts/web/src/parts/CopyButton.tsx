import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { t } from "../labels";
import { complain } from "../state/toasts";
import { IconButton } from "./controls";

export function CopyButton({ text }: { text: () => string | Promise<string> }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    const value = text();
    if (typeof value === "string") await navigator.clipboard.writeText(value);
    else {
      // Safari allows a write only during the click, so it is given what is still to come.
      const blob = value.then((whole) => new Blob([whole], { type: "text/plain" }));
      await Promise.all([blob, navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })])]);
    }
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return (
    <IconButton
      className="small"
      icon={copied ? Check : Copy}
      label={copied ? t.copied : t.copy}
      onClick={() => copy().catch(complain)}
    />
  );
}
