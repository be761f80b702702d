// The audit log: the guard's verdicts, and changes to keys.
import { ReceiptLink } from "../ask/download.js";
import { Badge, Choice, Search } from "../base/controls.js";
import { count, moment, shortId } from "../base/format.js";
import { query, usePages } from "../base/pages.js";
import { BLOCKS, CLAIMS, OUTCOMES } from "../base/verdicts.js";
import { html } from "../base/view.js";
import { Field, Listing, Page, Person, Select, seesEveryone, useFields } from "./layout.js";

const EVENTS = { "": "All", answer: "Answers", upload: "Uploads", output: "Outputs", query: "Queries", network: "Network", key: "Keys" };
const words = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");
const REFUSALS = {
  empty_file: "Refused: empty",
  too_large: "Refused: too large",
  disallowed_type: "Refused: type not allowed",
  mislabelled_file: "Refused: not what its name says",
  damaged_file: "Refused: damaged",
  encrypted_file: "Refused: needs a password",
  secret_detected: "Refused: holds a credential",
  unsafe_archive: "Refused: unsafe archive",
};
const OUTCOME_CHOICES = {
  "": "Any outcome",
  ...Object.fromEntries(Object.entries(OUTCOMES).map(([code, { label }]) => [code, label])),
  accepted: "Accepted",
  ...REFUSALS,
  ...BLOCKS,
  read: "Query answered",
  reached: "Host reached",
  created: "Key created",
  revoked: "Key revoked",
};

function verdict({ event, outcome }) {
  const tone = event === "key" ? "neutral" : ["accepted", "read", "reached"].includes(outcome) ? "good" : "bad";
  return OUTCOMES[outcome] ?? { tone, label: BLOCKS[outcome] ?? REFUSALS[outcome] ?? words(outcome) };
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
  Person,
  Container: ({ container_id: id }) => id && html`<code class="muted nowrap" title=${id}>${shortId(id)}</code>`,
  Actions: ({ receipt_id: id }) => id && html`<${ReceiptLink} id=${id}>Receipt<//>`,
};

/** The start of a day here, or of the one after it, in Unix seconds. */
function midnight(day, daysLater = 0) {
  const date = new Date(`${day}T00:00`);
  return day && date.setDate(date.getDate() + daysLater) / 1000;
}

export function Audit({ menu }) {
  const [{ from, to, ...wanted }, bind] = useFields();
  const filters = query({ ...wanted, since: midnight(from), until: midnight(to, 1) });
  const pages = usePages(`/audit${filters}`);
  return html`<${Page} title="Audit log" menu=${menu} error=${pages.error}
    lead="${seesEveryone() ? "Every verdict" : "The verdicts on your work"}, newest first. It holds no question, answer or data."
    tools=${html`<${Choice} label="Events" options=${EVENTS} ...${bind("event")} />`}>
    <div class="filters" role="search">
      <${Search} label="Search by name" ...${bind("q")} />
      <${Select} label="Outcome" options=${OUTCOME_CHOICES} ...${bind("outcome")} />
      ${seesEveryone() && html`<${Search} label="Person" ...${bind("user")} />`}
      <div class="row wraps">
        <${Field} label="From" type="date" min="1970-01-02" max="9999-12-31" ...${bind("from")} />
        <${Field} label="To" type="date" min="1970-01-02" max="9999-12-31" ...${bind("to")} />
      </div>
    </div>
    <${Listing} pages=${pages} columns=${COLUMNS} empty=${filters ? "No entry matches." : "Nothing has been recorded."} />
  <//>`;
}
