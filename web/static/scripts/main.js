// Draws the page that the address names.

import { loadSession, locked, session } from "./account.js";
import { fill, h } from "./dom.js";
import { followLinks } from "./navigation.js";
import { button, empty, sentence } from "./parts.js";

// The server reads this table too. Each module's default export takes {id, query, signal}, and gives an element.
/** @type {[address: string, module: string, section: string][]} */
const PAGES = [
  ["/overview", "overview", "/overview"],
  ["/findings/{id}", "finding", "/overview"],
  ["/runs", "runs", "/runs"],
  ["/runs/{id}", "run", "/runs"],
  ["/experiments", "experiments", "/experiments"],
  ["/experiments/{id:path}", "experiment", "/experiments"],
  ["/compare", "compare", "/experiments"],
  ["/agents", "agents", "/agents"],
  ["/try", "quick_run", "/try"],
];

const matched = (address) =>
  new RegExp(`^${address.replace("{id}", "([^/]+)").replace("{id:path}", "(.+)")}$`).exec(location.pathname);

const main = document.querySelector("main");
let leaving = new AbortController();

async function draw() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [address, name, section] = PAGES.find(([address]) => matched(address)) ?? [];
  for (const link of document.querySelector(".top nav").querySelectorAll("a")) {
    link.ariaCurrent = link.pathname === section ? "page" : null;
  }
  for (const open of document.querySelectorAll("dialog")) open.close();
  main.ariaBusy = "true";
  const page = await content(address, name, signal).catch(failure);
  if (signal.aborted) return;
  fill(main, page).ariaBusy = null;
  document.title = [page.querySelector("h1")?.textContent, "spanjudge"].filter(Boolean).join(" · ");
  scrollTo(0, history.state?.scrollY ?? 0);
  page.dispatchEvent(new Event("shown"));
}

async function content(address, name, signal) {
  const [module] = await Promise.all([name && import(`./pages/${name}.js`), loadSession()]);
  if (!module) throw Object.assign(new Error("there is no such page"), { status: 404 });
  if (session.role === "none") return locked("This server needs a token", "Runs hold what people said to an agent.");
  const id = decodeURIComponent(matched(address)[1] ?? "");
  return module.default({ id, query: Object.fromEntries(new URLSearchParams(location.search)), signal });
}

function failure(error) {
  const missing = error.status === 404;
  const way = missing
    ? h("a.button", { href: "/runs" }, "See all runs")
    : button("Try again", null, () => location.reload());
  const title = missing ? "Not found" : "This page cannot be shown";
  return h(
    ".page",
    empty(missing ? "search" : "warning", title, h("p", { role: "alert" }, sentence(error.message)), way),
  );
}

history.scrollRestoration = "manual";
followLinks();
addEventListener("popstate", draw);
addEventListener("redraw", draw);
addEventListener("tokenlost", () => loadSession().catch(() => {}));
draw();
