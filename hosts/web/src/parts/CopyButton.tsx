import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { t } from "../labels";
import { complain } from "../state/toasts";
import { IconButton } from "./IconButton";

export function CopyButton({ text }: { text: () => string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(text());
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
