// Which mentions of a step are citations. What an explanation only quotes is not.

const CITATION = String.raw`\b(?:turn \d+, )?step \d+\b`;
const QUOTATIONS = [
  String.raw`"(?:[^"\\]|\\.)*?(?:"|…(?=[);,] |\)$)|$)`, // A value that was cut short lacks its closing mark.
  "“[^”]*”",
  "`[^`]*`",
  String.raw`(?<!\w)['‘].*?['’](?!\w)`,
  "^the agent (?:crashed|timed out): .*",
];
const PARTS = new RegExp(`${QUOTATIONS.join("|")}|(${CITATION})`, "gis");

/** The text in pieces, with each citation replaced by what `link(words, step, turn)` gives, if anything. */
export function withCitations(text, link) {
  const pieces = [];
  let end = 0;
  for (const { index, 1: words } of text.matchAll(PARTS)) {
    if (!words) continue;
    const [step, turn] = words.match(/\d+/g).map(Number).reverse();
    pieces.push(text.slice(end, index), link(words, step, turn) || words);
    end = index + words.length;
  }
  return [...pieces, text.slice(end)];
}
