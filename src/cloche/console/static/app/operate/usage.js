// What the tenant or one user used, how the answers ended and how long they took.
import { get } from "../base/api.js";
import { Choice, Waiting } from "../base/controls.js";
import { duration, number, size } from "../base/format.js";
import { useLoaded, useRefresh } from "../base/fresh.js";
import { OUTCOMES } from "../base/verdicts.js";
import { html, useState } from "../base/view.js";
import { Listing, Page, Person, seesEveryone } from "./layout.js";
import { Plot } from "./plot.js";

const DAY_S = 86_400;
const PERIODS = { day: "24 hours", week: "7 days", month: "30 days" };
const COUNTERS = [
  ["Cells run", number, { executions: "Cells" }],
  ["CPU time", duration, { cpu_s: "CPU" }],
  ["Model tokens", number, { input_tokens: "Input", output_tokens: "Output" }],
  ["Stored", size, { stored_bytes: "Stored" }],
];

const date = (at, options) => new Date(at * 1000).toLocaleString("en-GB", options);
const utcDay = (at) => date(at, { day: "numeric", month: "short", timeZone: "UTC" });
const hour = (at) => date(at, { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
const Tile = ({ name, value }) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`;

export function Usage({ menu }) {
  const [period, setPeriod] = useState("week");
  const activity = useLoaded(() => get(`/activity?period=${period}`), [period]);
  const usage = useLoaded(() => get("/usage"), []);
  useRefresh(activity.reload);
  useRefresh(usage.reload);
  const error = activity.error ?? usage.error;
  return html`<${Page} title="Usage" lead="${seesEveryone() ? "Everything in this tenant" : "Your own work"}, whichever API it came through." menu=${menu} error=${error}
    tools=${html`<${Choice} label="Period" options=${PERIODS} value=${period} onChange=${setPeriod} />`}>
    ${activity.data && usage.data
      ? html`<${Answers} activity=${activity.data} /><${Resources} usage=${usage.data} days=${period === "month" ? 30 : 7} />
        ${seesEveryone() && usage.data.users.some(({ user }) => user) && html`<${People} users=${usage.data.users} />`}`
      : !error && html`<${Waiting} />`}
  <//>`;
}

function Answers({ activity: { steps, step_s, total, truncated } }) {
  const answers = Object.values(total.outcomes).reduce((sum, each) => sum + each, 0);
  const labels = steps.map(({ start }) => (step_s < DAY_S ? hour : utcDay)(start));
  const modes = Object.entries(OUTCOMES).map(([kind, { label }]) => ({ kind, label, values: steps.map((step) => step.outcomes[kind] ?? 0) }));
  const times = [
    { kind: "first", label: "Median", values: steps.map((step) => step.median_s ?? 0) },
    { kind: "second", label: "95th percentile", values: steps.map((step) => step.p95_s ?? 0) },
  ];
  const time = (seconds) => (seconds === null ? "–" : duration(seconds));
  return html`
    <dl class="tiles">
      <${Tile} name="Answers" value=${number(answers)} />
      <${Tile} name="Grounded" value=${answers ? `${Math.floor((100 * (total.outcomes.grounded_on_artifacts ?? 0)) / answers)}%` : "–"} />
      <${Tile} name="Median time" value=${time(total.median_s)} />
      <${Tile} name="95th percentile" value=${time(total.p95_s)} />
    </dl>
    ${truncated && html`<p class="note warn">Only the latest ${number(answers)} answers of this period are counted.</p>`}
    <div class="plots">
      <${Plot} title="Answers by mode" labels=${labels} series=${modes} format=${number} stacked />
      <${Plot} title="Time to answer" labels=${labels} series=${times} format=${duration} />
    </div>
  `;
}

function Resources({ usage, days }) {
  const starts = Array.from({ length: days }, (_, index) => Date.now() / 1000 - (days - 1 - index) * DAY_S);
  const rows = starts.map((at) => usage.days.find(({ day }) => day === new Date(at * 1000).toISOString().slice(0, 10)));
  // Storage is counted for the tenant, so a user has no figure for it.
  const counters = COUNTERS.filter(([, , names]) => !names.stored_bytes || usage.stored_bytes !== null);
  const series = (names) => Object.entries(names).map(([name, label], index) =>
    ({ kind: index ? "second" : "first", label, values: rows.map((row) => row?.[name] ?? 0) }));
  return html`
    <h2>Resources <span class="muted">by UTC day, for ${days} days</span></h2>
    <div class="plots">
      ${counters.map(([title, format, names]) => html`<${Plot} title=${title} labels=${starts.map(utcDay)} series=${series(names)} format=${format} stacked />`)}
    </div>
  `;
}

function People({ users }) {
  const columns = {
    Person,
    Cells: (each) => number(each.executions),
    "CPU time": (each) => duration(each.cpu_s),
    "Input tokens": (each) => number(each.input_tokens),
    "Output tokens": (each) => number(each.output_tokens),
  };
  return html`<h2>People <span class="muted">in all</span></h2><${Listing} pages=${{ items: users }} columns=${columns} />`;
}
