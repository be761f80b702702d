// What the code did to the data: the flawed steps under an answer, and the steps that a figure's rows went through.
import { count } from "../base/format.js";
import { html } from "../base/view.js";

const STEPS = { read: "Read", joined: "Joined", filtered: "Filtered", dropped: "Incomplete rows dropped", grouped: "Grouped" };

export function Caveats({ caveats }) {
  if (!caveats?.length) return null;
  return html`<ul class="caveats" aria-label="Caveats">${caveats.map(({ message, disclosed }) => html`
    <li class="note ${disclosed ? "neutral" : "warn"}">${message.replaceAll("`", "")}</li>`)}</ul>`;
}

/** A section of a trace: how many rows each step left. */
export function RowsWay({ steps }) {
  if (!steps?.length) return null;
  return html`<li>
    <h3>The way of its rows</h3>
    <ol class="rows-way">${steps.map(({ step, rows, name }) => html`<li>
      <span>${[STEPS[step], name].filter(Boolean).join(" ")}</span>
      <span class="muted">${rows === null ? "not counted" : count(rows, step === "grouped" ? "group" : "row")}</span>
    </li>`)}</ol>
  </li>`;
}
