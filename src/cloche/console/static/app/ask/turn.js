// One turn: the question, the work, and the answer under its mode.
import { Fold, Waiting, firstClick } from "../base/controls.js";
import { ago, count, duration, moment } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { OUTCOMES, isUntraced } from "../base/verdicts.js";
import { html, useMemo } from "../base/view.js";
import { Caveats } from "./caveats.js";
import { Cell, Notices, isBeingEdited } from "./cell.js";
import { ReceiptLink } from "./download.js";
import { FileChips } from "./files.js";
import { Markdown } from "./markdown.js";
import { Displays, PLOTLY } from "./output.js";
import { Chart, isChart } from "./preview.js";

const LONG_QUESTION_CHARS = 160;

/** `onShow` is given what the side panel is to show. */
export function Turn({ turn, thread, selected, onShow }) {
  const mine = turn.grounding?.claims.includes(selected) ? selected : null;
  const edited = turn.steps.filter((step) => isBeingEdited(step, thread)).map(({ id }) => id).join();
  // Typing and live output redraw the page often, and a finished turn need not take part.
  return useMemo(() => draw(turn, thread, mine, onShow), [turn, mine, edited, thread.busy, thread.writable]);
}

/** The turn's notices, and its cells', which the folded work would hide. A rollback that lost nothing is left out. */
function noticesOf(turn, executions) {
  const matters = ({ code, lost }) => code !== "state_rolled_back" || lost.length > 0;
  const ofCells = turn.status === "in_progress" ? [] : executions.flatMap(({ notices }) => notices.filter(matters));
  return [...new Map([...turn.notices, ...ofCells].map((notice) => [notice.message, notice])).values()];
}

function draw(turn, thread, selected, onShow) {
  const running = turn.status === "in_progress";
  const yours = turn.question === null;
  const onOpen = (file) => onShow({ kind: "file", file });
  const onTrace = (claim) => onShow({ kind: "trace", claim, turn });
  const absence = yours ? turn.error?.message ?? (turn.status === "cancelled" ? "It was stopped before it began." : undefined) : undefined;
  const cells = turn.steps.map((step) => html`<${Cell} key=${step.id} step=${step} thread=${thread} yours=${yours}
    running=${running && !step.execution} absence=${absence} onOpen=${onOpen} />`);
  if (yours) return html`<article class="turn own">${cells}</article>`;
  const executions = turn.steps.map((step) => step.execution).filter(Boolean);
  const failures = executions.filter(({ status }) => status !== "ok" && status !== "cancelled").length;
  const summary = [running ? "The work" : "Show the work", count(cells.length, "cell"), failures && `${failures} failed`];
  const open = running || !turn.text || turn.steps.some((step) => isBeingEdited(step, thread));
  return html`<article class="turn">
    <h2 class="question ${turn.question.length > LONG_QUESTION_CHARS ? "long" : ""}" dir="auto">${turn.question || "Continued"}</h2>
    <${Notices} notices=${noticesOf(turn, executions)} />
    ${cells.length > 0 && html`<${Fold} class="work" open=${open} summary=${summary.filter(Boolean).join(" · ")}>${cells}<//>`}
    <div aria-live="polite">
      ${running && html`<${Waiting}>${turn.activity ?? "Thinking"}<//>`}
      ${!running && html`<span class="unseen">Answer: ${outcomeOf(turn).label}</span>`}
    </div>
    ${!running && html`<${Answer} turn=${turn} thread=${thread} selected=${selected} onTrace=${onTrace} onOpen=${onOpen} />`}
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

/** For readers who get only the text, the guard ends it with its caveats and reasons. Here those have places of their own. */
function withoutClosing({ text, grounding }) {
  const at = text.lastIndexOf("\n\n");
  const sentences = [...(grounding?.reasons ?? []), ...(grounding?.caveats ?? []).map(({ message }) => message)];
  const isClosing = at >= 0 && !sentences.reduce((rest, sentence) => rest.replace(sentence, ""), text.slice(at)).trim();
  return isClosing ? text.slice(0, at) : text;
}

/** The Plotly charts to draw below the answer, apart from those of a cell whose displays the guard blocked. */
function plotsOf({ text, withheld, steps }, blocked) {
  const isBlocked = ({ id }) => blocked.some(({ name, execution_id }) => name === "display" && execution_id === id);
  const delivered = text && !withheld ? steps.filter((step) => step.execution && !isBlocked(step)) : [];
  return delivered.flatMap(({ execution }) => execution.displays.filter((display) => PLOTLY in display));
}

function Answer({ turn, thread, selected, onTrace, onOpen }) {
  const { label, tone, icon } = outcomeOf(turn);
  const { grounding } = turn;
  const ended = Object.hasOwn(OUTCOMES, turn.status);
  const blocked = (grounding?.artifacts ?? []).filter(({ verdict }) => verdict !== "accepted");
  const files = [...turn.files, ...blocked.map(({ name, verdict }) => ({ path: name, verdict }))];
  const charts = turn.files.filter(isChart).slice(0, 12);
  const text = withoutClosing(turn);
  return html`<section class="answer ${tone}">
    <div class="mode">
      <p><strong><${Icon} name=${icon} />${label}</strong> <span>${gist(turn)}</span></p>
      ${!ended && !turn.withheld && grounding.reasons.length > 0 &&
        html`<ul>${grounding.reasons.map((reason) => html`<li>${reason.replaceAll("`", "")}</li>`)}</ul>`}
    </div>
    ${text && html`<${Markdown} text=${text} claims=${grounding?.claims ?? []} files=${turn.files} charts=${charts} selected=${selected} onTrace=${onTrace} />`}
    <${Caveats} caveats=${grounding?.caveats?.filter(({ message }) => !text.includes(message))} />
    ${charts.map((file) => html`<${Chart} key=${file.id} file=${file} />`)}
    <${Displays} displays=${plotsOf(turn, blocked)} />
    <footer>
      <${FileChips} files=${files} onOpen=${onOpen} />
      ${grounding?.receipt_id && html`<${ReceiptLink} class="chip" id=${grounding.receipt_id}><${Icon} name="download" />Receipt<//>`}
      ${(ended || turn.withheld) && turn.question && thread.writable &&
        html`<button class="chip" disabled=${thread.busy} onClick=${firstClick(() => thread.ask(turn.question))}>Ask again</button>`}
      <span class="meta" title=${moment(turn.created_at)}>
        ${[turn.model, !ended && duration(turn.finished_at - turn.created_at), ago(turn.created_at)].filter(Boolean).join(" · ")}
      </span>
    </footer>
  </section>`;
}
