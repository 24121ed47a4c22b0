import { svg } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";
const PATHS = {
  agent: "M3 5.5h10v8H3zM8 5.5v-3M6 9v1M10 9v1",
  answer: "M2 3h12v8H7l-3 3v-3H2zM5.75 7l1.5 1.5 3-3",
  check: "m3 8.5 3.25 3.25L13 4.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  cross: "m4 4 8 8M12 4l-8 8",
  dash: "M4 8h8",
  dot: "M8 6a2 2 0 1 0 0 4a2 2 0 0 0 0-4",
  down: "m4 6 4 4 4-4",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  flask: "M5.5 2h5M6.5 2v4.5L2.75 13.5h10.5L9.5 6.5V2M4.5 10.5h7",
  handoff: "M2 5h11M10 2l3 3-3 3M14 11H3M6 8l-3 3 3 3",
  help: `${RING}M6.25 6.5C6.25 4.25 9.75 4.25 9.75 6.5 9.75 7.75 8 7.75 8 9M8 11.25v.1`,
  info: `${RING}M8 7.5V11M8 5v.1`,
  keys: "M1.5 4h13v8h-13zM4.5 6.75h.1M8 6.75h.1M11.5 6.75h.1M5.5 9.5h5",
  left: "m10 4-4 4 4 4",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  model: "M8 2c.5 3.5 2.5 5.5 6 6-3.5.5-5.5 2.5-6 6-.5-3.5-2.5-5.5-6-6 3.5-.5 5.5-2.5 6-6",
  pause: "M5.5 3v10M10.5 3v10",
  picture: "M2 3h12v10H2zM2 11l3.5-3.5L11 13M10.5 6h.1",
  play: "M4.5 2.75v10.5L13 8z",
  plus: "M8 3v10M3 8h10",
  result: "M3 3v6.5h10M10 6.5l3 3-3 3",
  right: "m6 4 4 4-4 4",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.5 10.5 14 14",
  shield: "M8 1.75 13 3.5V8c0 3-2.25 5-5 6.25C5.25 13 3 11 3 8V3.5z",
  speech: "M2 3h12v8H7l-3 3v-3H2z",
  spans: "M2 3.5h9M4.5 8h5M7 12.5h7",
  stop: "M4 4h8v8H4z",
  tag: "M2.5 2.5H8l6 6L8.5 14l-6-6zM5.5 5.5h.1",
  theme: `${RING}M8 1.75v12.5M8 5l3-2.25M8 8.5l5.25-3.75M8 12l6-4.25`,
  thinking: "M3.5 8h.1M8 8h.1M12.5 8h.1",
  tool: "m5.5 4.5-3.5 3.5 3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  undo: "M5.5 3 2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7",
  user: "M8 2.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5M3 13.75c.5-5 9.5-5 10 0",
  warning: "M8 2.25 14.25 13.25H1.75zM8 6.5v3M8 11.4v.1",
};

export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
}
