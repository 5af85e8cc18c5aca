import { createRoot } from "react-dom/client";
import { followDictation } from "./composer/dictation";
import { followOutbox } from "./composer/send";
import { App } from "./frame/App";
import { locale } from "./labels";
import { overBridge } from "./state/address";
import { followAttention } from "./state/attention";
import { connect } from "./state/connection";
import { openDatabase } from "./state/database";
import { openDrafts } from "./state/drafts";
import { follow } from "./state/follow";
import "./styles/index.css";
import { onDrag } from "./composer/Attachments";
import { onShortcut } from "./frame/shortcuts";

document.documentElement.lang = locale;
createRoot(document.getElementById("app") as HTMLElement).render(<App />);
void openDatabase()
  .then(() => openDrafts(!overBridge))
  .finally(() =>
    connect((client) => {
      followOutbox();
      follow();
      followAttention(client);
      followDictation();
      addEventListener("keydown", onShortcut);
      for (const type of ["dragover", "drop"] as const) addEventListener(type, onDrag);
    }),
  );
