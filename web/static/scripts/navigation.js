// Moves between pages without loading the document again. main.js draws whatever the address names.

export function go(url, { replace = false, state = {} } = {}) {
  if (replace) {
    history.replaceState(state, "", url);
  } else {
    history.replaceState({ ...history.state, scrollY }, "");
    history.pushState(state, "", url);
  }
  redraw();
}

export function redraw() {
  dispatchEvent(new Event("redraw"));
}

export function followLinks() {
  document.addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const special = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (!link?.matches("[href^='/']") || link.target || special || event.defaultPrevented) return;
    event.preventDefault();
    go(link.href);
  });
}
