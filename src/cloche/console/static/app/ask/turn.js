// One turn: the question, the work, and the answer under its mode.
import { Fold, Waiting } from "../base/controls.js";
import { ago, count, duration, moment } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { OUTCOMES, isUntraced } from "../base/verdicts.js";
import { html, useMemo } from "../base/view.js";
import { Caveats } from "./caveats.js";
import { Cell, Notices } from "./cell.js";
import { Chart, FileChips, isChart } from "./files.js";
import { Markdown } from "./markdown.js";

const LONG_QUESTION_CHARS = 160;

export function Turn({ turn, thread, selected, onTrace }) {
  const mine = turn.grounding?.claims.includes(selected) ? selected : null;
  // Typing and live output redraw the page often, and a finished turn need not take part.
  return useMemo(() => draw(turn, thread, mine, onTrace), [turn, mine, thread.busy]);
}

function draw(turn, thread, selected, onTrace) {
  const cells = turn.steps.map((step) => html`<${Cell} key=${step.id} step=${step} thread=${thread} yours=${turn.question === null} />`);
  if (turn.question === null) return html`<article class="turn own">${cells}</article>`;
  const running = turn.status === "in_progress";
  const executions = turn.steps.map((step) => step.execution).filter(Boolean);
  const failures = executions.filter(({ status }) => status !== "ok" && status !== "cancelled").length;
  const summary = [running ? "The work" : "Show the work", count(cells.length, "cell"), failures && `${failures} failed`];
  const shown = executions.flatMap(({ notices }) => (running ? [] : notices.filter(({ lost }) => lost.length)));
  return html`<article class="turn">
    <h2 class="question ${turn.question.length > LONG_QUESTION_CHARS ? "long" : ""}" dir="auto">${turn.question || "Continued"}</h2>
    <${Notices} notices=${[...turn.notices, ...shown]} />
    ${cells.length > 0 && html`<${Fold} class="work" open=${running || !turn.text} summary=${summary.filter(Boolean).join(" · ")}>${cells}<//>`}
    <div aria-live="polite">
      ${running && html`<${Waiting}>${turn.activity ?? "Thinking"}<//>`}
      ${!running && html`<span class="unseen">Answer: ${outcomeOf(turn).label}</span>`}
    </div>
    ${!running && html`<${Answer} turn=${turn} thread=${thread} selected=${selected} onTrace=${onTrace} />`}
  </article>`;
}

/** An answer that was cut short never looks like a success, whatever its figures did. */
function outcomeOf({ status, grounding }) {
  if (status === "incomplete" && grounding.mode !== "refused") return { ...OUTCOMES.partial, label: "Cut short" };
  return OUTCOMES[status] ?? OUTCOMES[grounding.mode];
}

function gist({ status, error, grounding, withheld }) {
  if (status === "failed") return error.message;
  if (status === "cancelled") return "It was stopped before there was an answer.";
  if (status === "incomplete") return "The model ran out of tokens.";
  if (grounding.mode === "refused") return withheld ? "The model's answer could not be backed up." : "Do not rely on this answer.";
  if (grounding.mode === "conversational") return "Nothing in this answer comes from running code.";
  const figures = grounding.claims.filter((claim) => !claim.is_file && claim.verdict !== "given");
  const untraced = figures.filter(isUntraced).length;
  const weak = figures.filter((claim) => claim.verdict === "weak").length;
  const traced = `Traced: ${figures.length - untraced - weak} of ${count(figures.length, "figure")}.`;
  if (untraced) return `${traced} Do not rely on the rest.`;
  if (weak) return `${traced} Check the rest before you rely on them.`;
  if (grounding.caveats?.some(({ disclosed }) => !disclosed)) return "This answer rests on a step that may be flawed.";
  if (grounding.mode === "partial") return "Part of this answer is missing or not backed up.";
  if (!figures.length) return "Code ran, and its output was accepted.";
  return figures.length === 1 ? "The figure is traced. Click it to see how." : `All ${figures.length} figures are traced. Click one to see how.`;
}

function Answer({ turn, thread, selected, onTrace }) {
  const { label, tone, icon } = outcomeOf(turn);
  const { grounding } = turn;
  const ended = Object.hasOwn(OUTCOMES, turn.status);
  const blocked = (grounding?.artifacts ?? []).filter(({ verdict }) => verdict !== "accepted");
  const files = [...turn.files, ...blocked.map(({ name, verdict }) => ({ path: name, verdict }))];
  const charts = turn.files.filter(isChart).slice(0, 12);
  return html`<section class="answer ${tone}">
    <div class="mode">
      <p><strong><${Icon} name=${icon} />${label}</strong> <span>${gist(turn)}</span></p>
      ${!ended && !turn.withheld && grounding.reasons.length > 0 &&
        html`<ul>${grounding.reasons.map((reason) => html`<li>${reason.replaceAll("`", "")}</li>`)}</ul>`}
    </div>
    ${turn.text && html`<${Markdown} text=${turn.text} claims=${grounding?.claims ?? []} files=${turn.files} charts=${charts} selected=${selected} onTrace=${onTrace} />`}
    <${Caveats} caveats=${grounding?.caveats} />
    ${charts.map((file) => html`<${Chart} key=${file.id} file=${file} />`)}
    <footer>
      <${FileChips} files=${files} />
      ${grounding?.receipt_id && html`<a class="chip" href="/v1/receipts/${grounding.receipt_id}" download="${grounding.receipt_id}.json">
        <${Icon} name="download" />Receipt
      </a>`}
      ${(ended || turn.withheld) && turn.question &&
        html`<button class="chip" disabled=${thread.busy} onClick=${() => thread.ask(turn.question)}>Ask again</button>`}
      <span class="meta" title=${moment(turn.created_at)}>
        ${[turn.model, !ended && duration(turn.finished_at - turn.created_at), ago(turn.created_at)].filter(Boolean).join(" · ")}
      </span>
    </footer>
  </section>`;
}
