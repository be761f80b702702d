// An answer's Markdown, with each figure as a button. Tokens become elements directly, so no text is ever markup.
import { Lexer } from "../../vendor/marked.js";
import { fileName } from "../base/format.js";
import { CLAIMS, isUntraced } from "../base/verdicts.js";
import { h, html, useMemo } from "../base/view.js";
import { decodeEntities } from "./code.js";
import { Download } from "./download.js";

// While the text is parsed, a figure is its number between two private-use characters.
const PLACEHOLDER = /\uE000(\d+)\uE001/;
const UNTRACED_MARK = " [not traced]";
const MAX_PARSED_CHARS = 100_000;
const WRAPPERS = { paragraph: "p", blockquote: "blockquote", strong: "strong", em: "em", del: "del", list_item: "li" };

const isTable = (claim) => Boolean(claim.expression) && claim.text.includes("\n");
// An answer that 0.1.0 stored has no `is_file`, and its links must still work.
const isLink = (claim) => /^!?\[.*\]\(/s.test(claim.text);

/** What a claim is called. The value of a reference was escaped for Markdown, and a button holds plain text. */
export function titleOf(claim) {
  if (isTable(claim)) return "The table above";
  return claim.expression ? claim.text.replace(/\\([^\w\s]|_)/g, "$1").replaceAll("&lt;", "<") : claim.text;
}

/** The server counts code points, where JavaScript counts UTF-16 units. */
function withPlaceholders(text, claims) {
  const letters = Array.from(text.replace(/[\uE000\uE001]/g, "\uFFFD"));
  const figures = [];
  let [marked, done] = ["", 0];
  for (const claim of claims) {
    if (claim.start === null || claim.start < done || claim.is_file || isLink(claim)) continue;
    const written = letters.slice(claim.start, claim.end).join("");
    // A table is still drawn as one, and its button goes below it.
    const [kept, mark] = isTable(claim) ? [`${written}\n\n`, `\n\n${UNTRACED_MARK.trim()}`] : ["", UNTRACED_MARK];
    marked += `${letters.slice(done, claim.start).join("")}${kept}\uE000${figures.length}\uE001`;
    figures.push({ claim, written: claim.expression ? titleOf(claim) : written });
    const isMarked = letters.slice(claim.end, claim.end + mark.length).join("") === mark;
    done = claim.end + (isMarked && isUntraced(claim) ? mark.length : 0);
  }
  return { marked: marked + letters.slice(done).join(""), figures };
}

function parse(text, claims) {
  const { marked, figures } = withPlaceholders(text, claims);
  try {
    if (marked.length <= MAX_PARSED_CHARS) return { figures, tokens: Lexer.lex(marked, { gfm: true, breaks: true }) };
  } catch {
    // Nested too deeply. It is still shown, and its figures still marked.
  }
  return { figures, tokens: [{ type: "code", text: marked }] };
}

/** `charts` are drawn below the text, so an image of one is left out here. */
export function Markdown({ text, claims, files, charts, selected, onTrace }) {
  const { figures, tokens } = useMemo(() => parse(text, claims), [text, claims]);

  const words = (written) => written.split(PLACEHOLDER).map((part, index) =>
    index % 2 ? html`<${Figure} ...${figures[part]} selected=${selected} onTrace=${onTrace} />` : part);
  // An entity must not be able to spell a placeholder.
  const prose = (written) => words(written.replace(/&#?\w+;/g, (entity) => decodeEntities(entity).replace(/[\uE000\uE001]/, "\uFFFD")));
  const all = (children) => children.map(one);
  const cell = (tag) => ({ tokens, align }) => h(tag, { class: align }, all(tokens));

  function link(token) {
    const label = token.type === "image" ? prose(token.text || "image") : all(token.tokens);
    const file = files.find((each) => [fileName(each.path), encodeURI(fileName(each.path))].includes(fileName(token.href.replace(/^sandbox:/, ""))));
    if (token.type === "image" && file && charts.includes(file) && !PLACEHOLDER.test(token.text)) return null;
    const anchor = (content) => file
      ? html`<${Download} file=${file}>${content}<//>`
      : html`<a href=${token.href} title=${token.href} target="_blank" rel="noreferrer noopener">${content}</a>`;
    if (!file && !/^https?:\/\//i.test(token.href)) return label;
    return PLACEHOLDER.test(token.text) ? [label, " ", anchor("(link)")] : anchor(label);
  }

  function one(token) {
    if (Object.hasOwn(WRAPPERS, token.type)) return h(WRAPPERS[token.type], null, all(token.tokens));
    switch (token.type) {
      case "space":
      case "def":
        return null;
      case "br":
      case "hr":
        return h(token.type);
      case "heading":
        return h(token.depth > 3 ? "h4" : "h3", null, all(token.tokens));
      case "list":
        return h(token.ordered ? "ol" : "ul", { start: token.start || undefined }, all(token.items));
      case "code":
        return html`<pre tabindex="0">${words(token.text)}</pre>`;
      case "codespan":
        return html`<code>${words(token.text)}</code>`;
      case "table":
        return html`<div class="overflow" tabindex="0"><table>
          <thead><tr>${token.header.map(cell("th"))}</tr></thead>
          <tbody>${token.rows.map((row) => html`<tr>${row.map(cell("td"))}</tr>`)}</tbody>
        </table></div>`;
      case "link":
      case "image":
        return link(token);
      default:
        return token.tokens ? all(token.tokens) : prose(token.text ?? token.raw);
    }
  }

  const inReports = claims.filter((claim) => claim.document && isUntraced(claim));
  const reports = [...new Set(inReports.map((claim) => claim.document))].map((name) => html`<p>In <code>${name}</code>: ${
    inReports.filter((claim) => claim.document === name)
      .map((claim) => [html`<${Figure} claim=${claim} written=${claim.text} selected=${selected} onTrace=${onTrace} />`, " "])
  }</p>`);
  return html`<div class="prose" dir="auto">${all(tokens)}${reports}</div>`;
}

function Figure({ claim, written, selected, onTrace }) {
  const { label, tone } = CLAIMS[claim.verdict];
  return html`<button class="figure ${tone} ${claim.verdict}" title=${label} aria-label="${written}: ${label}"
    aria-pressed=${claim === selected} onClick=${() => onTrace(claim)}
  >${written}${isUntraced(claim) && html` <small>${label.toLowerCase()}</small>`}</button>`;
}
