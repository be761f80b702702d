// A cell's text, pictures, charts and HTML. However much there is, only a bounded part is drawn at once.
import { saveText } from "../base/controls.js";
import { count, plain } from "../base/format.js";
import { useScheme } from "../base/kept.js";
import { html, useCounter, useEffect, useMemo, useRef, useState } from "../base/view.js";

const EDGE_LINES = 15;
const MORE_LINES = 1000;
const LINE_CHARS = 2000;
const MORE_DISPLAYS = 12;
const MAX_FRAME_PX = 640;
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
export const PLOTLY = "application/vnd.plotly.v1+json";

const joined = (lines) => lines.map((line) => (line.length > LINE_CHARS ? `${line.slice(0, LINE_CHARS)}…` : line)).join("\n");

export const LiveText = ({ text }) =>
  html`<pre class="text" tabindex="0">${joined(plain(text).trimEnd().split("\n").slice(-EDGE_LINES))}</pre>`;

export function Text({ text, name }) {
  const lines = useMemo(() => plain(text).trimEnd().split("\n"), [text]);
  const [head, setHead] = useState(EDGE_LINES);
  const hidden = lines.length - head - EDGE_LINES;
  const block = (part) => html`<pre class="text ${name}" tabindex="0">${joined(part)}</pre>`;
  const save = html`<button class="quiet" onClick=${() => saveText(`${name}.txt`, text)}>Download all</button>`;
  if (hidden < EDGE_LINES) return [block(lines), lines.some((line) => line.length > LINE_CHARS) && save];
  return html`
    ${block(lines.slice(0, head))}
    <div class="row wraps gap">
      <span class="muted">${count(hidden, "more line")}</span>
      <button class="quiet" onClick=${() => setHead(head + MORE_LINES)}>Show more</button>${save}
    </div>
    ${block(lines.slice(-EDGE_LINES))}
  `;
}

export function Displays({ displays }) {
  const [shown, setShown] = useState(MORE_DISPLAYS);
  return html`
    ${displays.slice(0, shown).map((display) => html`<${Display} display=${display} />`)}
    ${displays.length > shown && html`<button onClick=${() => setShown(shown + MORE_DISPLAYS)}>${count(displays.length - shown, "more output")}</button>`}
  `;
}

function Display({ display }) {
  const picture = PICTURES.find((type) => type in display);
  if (picture) return html`<img class="chart" alt="A chart that the cell drew" src="data:${picture};base64,${display[picture]}" />`;
  if (PLOTLY in display) return html`<${Frame} kind="plotly" content=${display[PLOTLY]} title="A Plotly chart" />`;
  const markup = display["image/svg+xml"] ?? display["text/html"];
  const markdown = display["text/markdown"] ?? display["text/latex"];
  if (markup || markdown) return html`<${Frame} kind=${markup ? "markup" : "markdown"} content=${markup || markdown} title="Output of the cell" />`;
  return html`<${Text} name="display" text=${display["application/json"] ?? display["text/plain"] ?? Object.keys(display).join(", ")} />`;
}

/**
 * Without `allow-same-origin`, the frame has no way to the console, its cookie or its storage.
 * `kind` is one that frame/main.js knows. A `tall` frame has the height of its panel, and any other that of its content.
 */
export function Frame({ kind, content, title, tall }) {
  const frame = useRef();
  const [scheme] = useScheme();
  const [height, setHeight] = useState(0);
  const [loads, countLoad] = useCounter();
  const post = (message) => void (loads && frame.current.contentWindow.postMessage(message, "*"));
  useEffect(() => post({ scheme }), [loads, scheme]);
  useEffect(() => post({ kind, content }), [loads, kind, content]);
  useEffect(() => {
    const resize = ({ source, data }) => source === frame.current?.contentWindow && setHeight(Math.min(Number(data), MAX_FRAME_PX));
    addEventListener("message", resize);
    return () => removeEventListener("message", resize);
  }, []);
  return html`<iframe ref=${frame} title=${title} sandbox="allow-scripts" src="/console/frame.html" class=${tall ? "tall" : undefined}
    style=${tall ? undefined : { height: `${Math.max(height, 24)}px` }} onLoad=${countLoad}></iframe>`;
}
