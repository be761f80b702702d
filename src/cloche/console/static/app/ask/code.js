// Highlighted code.
import python from "../../vendor/highlight-python.js";
import hljs from "../../vendor/highlight.js";
import { h, html, useMemo } from "../base/view.js";

const MAX_HIGHLIGHTED_CHARS = 20_000;
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0", ndash: "–", mdash: "—", times: "×" };
hljs.registerLanguage("python", python);

export const decodeEntities = (text) => text.replace(/&(?:#(x[0-9a-f]{1,5}|\d{1,6})|([a-z]+));/gi, (whole, code, name) =>
  code ? String.fromCodePoint(Number(`0${code}`)) : Object.hasOwn(ENTITIES, name) ? ENTITIES[name] : whole);

/** The highlighter gives spans and escaped text. They are rebuilt as elements, since the page parses no markup. */
function highlighted(code) {
  const open = [{ children: [] }];
  for (const part of hljs.highlight(code, { language: "python", ignoreIllegals: true }).value.split(/(<[^>]+>)/)) {
    if (part.startsWith("<span")) {
      open.push({ kind: part.split('"')[1], children: [] });
    } else {
      const closed = part === "</span>" && open.pop();
      open.at(-1).children.push(closed ? h("span", { class: closed.kind }, closed.children) : decodeEntities(part));
    }
  }
  return open[0].children;
}

export function Code({ code, language = "python" }) {
  const isPlain = language !== "python" || code.length > MAX_HIGHLIGHTED_CHARS;
  const content = useMemo(() => (isPlain ? code : highlighted(code.trimEnd())), [code, isPlain]);
  return html`<pre class="code" tabindex="0">${content}</pre>`;
}
