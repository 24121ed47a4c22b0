// Follows work that the server does in a process of its own. Closing the tab cancels it.

import { get, path, send } from "./api.js";

const POLL_MS = 150;
const LAST_EVENTS = ["done", "cancelled"];

/** `ended` gives the last event, and throws if the work failed. `cancel` may be called at any time. */
export function startTask(url, body, onEvent = (_event) => {}) {
  const started = send("POST", url, body);
  let address = null;
  const cancel = () => started.then(({ key }) => send("DELETE", path`/ui/tasks/${key}`));
  const abandon = () => address && send("DELETE", address, undefined, { keepalive: true });

  async function follow() {
    address = path`/ui/tasks/${(await started).key}`;
    for (let after = 0; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
      const found = await get(address, { after });
      after = found.after;
      for (const event of found.events) {
        if (event.event === "failed") throw new Error(event.text);
        if (LAST_EVENTS.includes(event.event)) return event;
        onEvent(event);
      }
    }
  }

  addEventListener("pagehide", abandon);
  return { cancel, ended: follow().finally(() => removeEventListener("pagehide", abandon)) };
}
