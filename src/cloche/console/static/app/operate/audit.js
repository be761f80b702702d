// The audit log: the guard's verdicts, and changes to keys.
import { Badge } from "../base/controls.js";
import { count, moment, shortId } from "../base/format.js";
import { usePages } from "../base/pages.js";
import { BLOCKS, CLAIMS, OUTCOMES } from "../base/verdicts.js";
import { html, useState } from "../base/view.js";
import { Choice, Listing, Page } from "./layout.js";

const FILTERS = { "": "All", answer: "Answers", upload: "Uploads", output: "Outputs", key: "Keys" };
const words = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

function verdict({ event, outcome }) {
  const tone = event === "key" ? "neutral" : outcome === "accepted" ? "good" : "bad";
  return OUTCOMES[outcome] ?? { tone, label: BLOCKS[outcome] ?? words(outcome) };
}

function details({ name, detail, rounds, claims, caveats, sha256 }) {
  const tally = Object.entries(claims).map(([kind, times]) => `${times} ${CLAIMS[kind].label.toLowerCase()}`);
  const flawed = Object.values(caveats).reduce((sum, times) => sum + times, 0);
  return html`
    <bdi>${name ?? [rounds !== null && count(rounds, "cell"), ...tally, flawed > 0 && count(flawed, "caveat")].filter(Boolean).join(" · ")}</bdi>
    ${sha256 && html` <code class="muted" title="SHA-256 ${sha256}">${sha256.slice(0, 12)}</code>`}
    ${detail && html`<div class="muted small">${detail}</div>`}
  `;
}

const COLUMNS = {
  Time: (entry) => html`<span class="nowrap">${moment(entry.created_at)}</span>`,
  Event: (entry) => words(entry.event),
  Outcome: (entry) => html`<${Badge} ...${verdict(entry)} />`,
  Details: details,
  Container: ({ container_id: id }) => id && html`<code class="muted nowrap" title=${id}>${shortId(id)}</code>`,
  Actions: ({ receipt_id: id }) => id && html`<a href="/v1/receipts/${id}" download="${id}.json">Receipt</a>`,
};

export function Audit({ menu }) {
  const [event, setEvent] = useState("");
  const pages = usePages(event ? `/audit?event=${event}` : "/audit");
  return html`<${Page} title="Audit log" menu=${menu} error=${pages.error}
    lead="Every verdict, newest first. It holds no question, answer or data."
    tools=${html`<${Choice} label="Events" options=${FILTERS} value=${event} onChange=${setEvent} />`}>
    <${Listing} pages=${pages} columns=${COLUMNS} empty="Nothing has been recorded." />
  <//>`;
}
