// Finds a figure's line in a cell's output, with the lines around it.
const AROUND = 3;
const LINE_CHARS = 400;

/**
 * `source` indexes the output as the model saw it, in code points, and that may have been shortened or cleaned.
 * So the offsets are used only where they lead to the line that the guard recorded. Otherwise nothing is guessed.
 */
export function excerpt(source, execution) {
  const stream = execution?.[source.artifact];
  const text = typeof stream === "string" ? stream : "";
  const letters = Array.from(text.slice(0, 2 * source.end));
  const [start, end] = [source.start, source.end].map((offset) => letters.slice(0, offset).join("").length);
  const lines = text.replace(/\n$/, "").split("\n");
  const before = text.slice(0, start).split("\n");
  let [at, span] = [before.length - 1, [before.at(-1).length, before.at(-1).length + end - start]];
  if (lines[at] !== source.line) {
    const found = lines.indexOf(source.line);
    [at, span] = [found === lines.lastIndexOf(source.line) ? found : -1, null];
  }
  if (at < 0) return { place: source.artifact, lines: [{ text: source.line, isSource: true }] };
  const first = Math.max(0, at - AROUND);
  const shown = (line, index) => (first + index === at ? { text: line, isSource: true, span } : { text: line.slice(0, LINE_CHARS) });
  return { place: `${source.artifact}, line ${at + 1}`, lines: lines.slice(first, at + AROUND + 1).map(shown) };
}
