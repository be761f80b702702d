// Markdown with formulas. Tokens become elements directly, so no text is ever markup.
import { Marked } from "../../vendor/marked.js";
import { decodeEntities } from "./format.js";
import { Formula } from "./formula.js";
import { h, html } from "./view.js";

const MAX_PARSED_CHARS = 100_000;
const WRAPPERS = { paragraph: "p", blockquote: "blockquote", strong: "strong", em: "em", del: "del", list_item: "li" };

const BLOCK = /^ {0,3}(?:\$\$([^$]{1,10000})\$\$|\\\[([^]{1,10000}?)\\\]|(\\begin\{([a-z]+\*?)\}[^]{1,10000}?\\end\{\4\}))[ \t]*(?:\n|$)/;
const APART = /^(?:\$\$([^$]{1,10000})\$\$|\\\[(\s[^]{1,10000}?)\\\])/;
const BRACKETED = /^\\\(([^]{1,10000}?)\\\)/;
// A dollar sign is mostly money. Two make a formula only with no space just inside them, and no figure after the second.
const DOLLARED = /^\$(?![\s),.])((?:\\.|[^$\\\n]){1,10000})(?<![\s(])\$(?![\d\uE000])/;
const isProse = (tex) => !tex.includes("\\") && /(?:[a-z]{2}|[\d\uE001]),? [a-z]{2}/i.test(tex);
const formula = (found, apart) => found && { type: "formula", raw: found[0], tex: found.slice(1).find(Boolean), apart };

const marked = new Marked({
  gfm: true,
  breaks: true,
  extensions: [
    {
      name: "formula",
      level: "block",
      start: (text) => text.match(/\n {0,3}(?:\$\$|\\\[|\\begin\{)/)?.index,
      tokenizer: (text) => formula(BLOCK.exec(text), true),
    },
    {
      name: "formula",
      level: "inline",
      start: (text) => text.indexOf("$"),
      tokenizer(text) {
        const dollared = DOLLARED.exec(text);
        return formula(APART.exec(text), true) ?? formula(BRACKETED.exec(text) ?? (dollared && !isProse(dollared[1]) ? dollared : null), false);
      },
    },
    {
      // Markdown would read a*b*c as emphasis. Between two operands a star is arithmetic.
      name: "times",
      level: "inline",
      tokenizer(text, before) {
        const stars = /^\*\*?(?=[\w(\uE000]|\$\uE000)/.exec(text);
        if (stars && /[\w)\]%\uE001]/.test(before.at(-1)?.raw.at(-1) ?? "")) return { type: "times", raw: stars[0] };
      },
    },
  ],
});

export function lex(text) {
  try {
    if (text.length <= MAX_PARSED_CHARS) return marked.lexer(text);
  } catch {
    // Nested too deeply. It is still shown.
  }
  return [{ type: "code", text }];
}

/** `words(text)` draws a run of text, and `link(token, label)` a link or an image. */
export function elements(tokens, { words, link }) {
  // An entity must not be able to spell a figure's placeholder.
  const prose = (written) => words(written.replace(/&#?\w+;/g, (entity) => decodeEntities(entity).replace(/[\uE000\uE001]/, "\uFFFD")));
  const all = (children) => children.map(one);
  const cell = (tag) => ({ tokens, align }) => h(tag, { class: align }, all(tokens));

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
      case "formula":
        return html`<${Formula} tex=${token.tex} apart=${token.apart} words=${words} />`;
      case "table":
        return html`<div class="overflow" tabindex="0"><table>
          <thead><tr>${token.header.map(cell("th"))}</tr></thead>
          <tbody>${token.rows.map((row) => html`<tr>${row.map(cell("td"))}</tr>`)}</tbody>
        </table></div>`;
      case "link":
        return link(token, all(token.tokens));
      case "image":
        return link(token, prose(token.text || "image"));
      default:
        return token.tokens ? all(token.tokens) : prose(token.text ?? token.raw);
    }
  }

  return all(tokens);
}
