import { createRoot } from "react-dom/client";
import { followDictation } from "./composer/dictation";
import { App } from "./frame/App";
import { locale } from "./labels";
import { clientMade, connect } from "./state/connection";
import { follow } from "./state/follow";
import "./styles/index.css";

document.documentElement.lang = locale;
createRoot(document.getElementById("app") as HTMLElement).render(<App />);
void clientMade.then(follow);
void clientMade.then(followDictation);
void connect();
