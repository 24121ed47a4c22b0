// The time range of a list: a preset, or chosen days.

import { fill, h } from "../dom.js";
import { day, dayAndMinute } from "../format.js";
import { dialog, field, problem, select } from "../parts.js";

const RANGES = [
  ["", "All time"],
  ["now-15m", "Last 15 minutes"],
  ["now-1h", "Last hour"],
  ["now-24h", "Last 24 hours"],
  ["now-7d", "Last 7 days"],
  ["now-30d", "Last 30 days"],
];
const WHOLE_DAY = ["00:00", "23:59"];

export function timeRange(since, until, choose) {
  const preset = !until && RANGES.some(([value]) => value === since);
  const current = preset ? [] : [["current", described(since, until)]];
  const value = preset ? since : "current";
  const onchange = ({ target }) => {
    if (target.value !== "custom") return choose({ since: target.value, until: "" });
    target.value = value;
    askForRange([since, until], choose);
  };
  return select([...current, ...RANGES, ["custom", "Choose dates…"]], { "aria-label": "Time range", value, onchange });
}

const isUtcDay = (time) => /^\d{4}-\d\d-\d\d$/.test(time);

/** The day and the minute here. The minute is empty where the whole day is meant. */
function localParts(time, end) {
  if (isUtcDay(time)) return [time, ""];
  if (!/^\d{4}-\d\d-\d\d[T ]/.test(time) || !Date.parse(time)) return ["", ""];
  const instant = new Date(/(Z|[+-]\d\d:?\d\d)$/.test(time) ? time : `${time}Z`); // As the server reads it.
  const [date, clock] = new Date(+instant - instant.getTimezoneOffset() * 60_000).toISOString().split("T");
  return [date, clock.startsWith(WHOLE_DAY[end]) ? "" : clock.slice(0, 5)];
}

function described(since, until) {
  const [from, to] = [since, until].map((time, end) => {
    const [date, minute] = localParts(time, end);
    if (!date) return time || ["the start", "now"][end];
    return minute ? dayAndMinute(`${date}T${minute}`) : day(`${date}T12:00`) + (isUtcDay(time) ? " UTC" : "");
  });
  return from === to ? from : `${from} to ${to}`;
}

function askForRange(times, choose) {
  const ends = ["From", "To"].map((name, end) => {
    const [date, minute] = localParts(times[end], end);
    return [
      h("input", { type: "date", value: date, max: "9999-12-31" }),
      h("input", { type: "time", value: minute, "aria-label": `${name}, time of day` }),
    ];
  });
  const outcome = h("div");
  const utc = ([date, minute], end) => {
    if (date.validity.badInput || minute.validity.badInput || (minute.value && !date.value))
      throw new Error(`${end ? "To" : "From"} is not complete.`);
    return date.value && `${new Date(`${date.value}T${minute.value || WHOLE_DAY[end]}`).toISOString().slice(0, 16)}Z`;
  };
  const apply = (event) => {
    event.preventDefault();
    try {
      const [since, until] = ends.map(utc);
      if (!since && !until) throw new Error("Choose at least one day.");
      if (since && until && since > until) throw new Error("From is after To.");
      shown.close();
      choose({ since, until });
    } catch (error) {
      fill(outcome, problem(error));
    }
  };
  const row = ([date, minute], end) => h(".date-and-time", field(end ? "To" : "From", date), minute);
  const shown = dialog(
    "Time range",
    h(
      "form.stack",
      { id: "time-range", novalidate: true, onsubmit: apply },
      ends.map(row),
      h("p.help", "In your time zone. Without a time, the whole day counts. Either end may stay empty."),
      outcome,
    ),
    [h("button.button.primary", { form: "time-range" }, "Apply")],
  );
}
