// The page's side of bridge.py, which runs this as the body of a function of `secret`.
if (!window.yuuki) {
  const post = (funcName, params) =>
    window.webkit.messageHandlers.jsBridge.postMessage(JSON.stringify({ funcName, params, id: secret }));
  let current;

  window.yuuki = Object.freeze({
    async connect(lines, end) {
      current = { link: String(Math.random()), lines, end };
      post("connect", current.link);
    },
    send: (line) => post("send", line),
    deliver: (link, kind, value) => link === current?.link && current[kind](value),
  });

  addEventListener("keydown", (event) => {
    if (event.key === "r" && (event.metaKey || event.ctrlKey) && !event.defaultPrevented) location.reload();
  });
  dispatchEvent(new Event("yuuki-ready"));
}
