// Putting queries together without changing what their parts mean.

const PIECE = /"(?:[^"\\]|\\.)*"?|\\.|[()]|\s+AND\s+|(?<![^\s)"])(?:OR|or)(?![^\s("])|\|\||[\s\S]/g;

/** The parts that must all hold. A query with an OR outside any brackets is one part, in brackets. */
export function clauses(query) {
  const parts = [""];
  let depth = 0;
  for (const [piece] of query.trim().matchAll(PIECE)) {
    depth += { "(": 1, ")": -1 }[piece] ?? 0;
    if (!depth && ["OR", "or", "||"].includes(piece)) return [`(${query.trim()})`];
    if (!depth && piece.trim() === "AND") parts.push("");
    else parts[parts.length - 1] += piece;
  }
  return parts.filter(Boolean);
}

export const quoted = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;

/** A list's query and time range as one query. */
export function asOneQuery({ where = "", since = "", until = "" }) {
  const times = [since && `time:>=${quoted(since)}`, until && `time:<=${quoted(until)}`].filter(Boolean);
  return times.length ? both(where, ...times) : where;
}

export const both = (...queries) => queries.flatMap((query) => clauses(query ?? "")).join(" AND ");
