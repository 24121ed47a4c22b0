// Builds elements. A string only ever becomes a text node, and the content security policy forbids the rest.

/** h("a.button.small", {href}, "text", child). Children that are null, undefined or false are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, rest);
}

export function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

function build(element, classes, rest) {
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (value == null || (value === false && !name.startsWith("aria-"))) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "class") element.classList.add(value);
    else if (name === "style") for (const [key, v] of Object.entries(value)) element.style.setProperty(key, v);
    else if (name !== "value") element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  for (const node of nodes(rest)) element.append(node);
  if (properties.value != null) element.value = properties.value; // A select needs its options first.
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
}

/** Single keys for the page, unless a field or a dialog has the keyboard. */
export function shortcuts(signal, actions) {
  const listener = (event) => {
    const busy = event.target.closest("input, textarea, select") || document.querySelector("dialog[open]");
    if (busy || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  };
  document.addEventListener("keydown", listener, { signal });
}

/** Calls `work` again and again while the page is open and in view. Calls never overlap. */
export function poll(signal, milliseconds, work) {
  setTimeout(async () => {
    if (signal.aborted) return;
    try {
      if (!document.hidden) await work();
    } finally {
      poll(signal, milliseconds, work);
    }
  }, milliseconds);
}

/**
 * Draws what `load` gives, now and whenever that changes. Only the first load can throw.
 * After a slow load it rests for longer, so that an open page does not keep a large store busy.
 */
export async function refreshing(signal, milliseconds, load, draw) {
  let [drawn, restUntil] = [null, 0];
  const refresh = async () => {
    const started = performance.now();
    const found = await load();
    restUntil = started + 10 * (performance.now() - started);
    const text = JSON.stringify(found);
    if (text !== drawn) draw(found);
    drawn = text;
  };
  await refresh();
  poll(signal, milliseconds, () => performance.now() > restUntil && refresh().catch(() => {}));
}
