// One cell: its code, which can be edited and run again, and all that it put out.
import { Badge } from "../base/controls.js";
import { duration } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { ENDINGS } from "../base/verdicts.js";
import { html, useLayoutEffect, useRef, useState } from "../base/view.js";
import { Caveats } from "./caveats.js";
import { Code } from "./code.js";
import { FileChips } from "./files.js";
import { Displays, LiveText, Text } from "./output.js";

export const Notices = ({ notices }) =>
  notices.map(({ message }) => html`<p class="note warn"><${Icon} name="alert" /><span>${message}</span></p>`);

export function Cell({ step, thread, yours }) {
  const [editing, setEditing] = useState(false);
  const { execution } = step;
  const running = !execution && step.live !== undefined;
  return html`<div class="cell">
    <div class="row head">
      <span class="name">${yours ? "Your cell" : "Cell"} ${execution?.number || ""}</span>
      ${execution && html`<span class="muted">${duration(execution.duration_ms / 1000)}</span>`}
      ${execution && execution.status !== "ok" && html`<${Badge} tone="bad" label=${ENDINGS[execution.status]} />`}
      ${running && html`<span class="waiting"><span class="pulse"></span>Running</span>`}
      <span class="grow"></span>
      ${!running && !editing && html`<button class="quiet" onClick=${() => setEditing(true)}>Edit and run</button>`}
    </div>
    ${editing
      ? html`<${CellEditor} thread=${thread} code=${step.code} language=${step.language} onDone=${() => setEditing(false)} />`
      : html`<${Code} code=${step.code} language=${step.language} />`}
    <div class="outputs">
      ${running && step.live && html`<${LiveText} text=${step.live} />`}
      ${!running && (execution ? html`<${Outputs} execution=${execution} />` : html`<p class="muted small">Its output is not stored.</p>`)}
    </div>
  </div>`;
}

function Outputs({ execution }) {
  const { stdout, stderr, result, displays, error, files } = execution;
  // A frame comes both as the result and as a display.
  const isShown = displays.some((display) => display["text/plain"] === result);
  return html`
    <${Notices} notices=${execution.notices} />
    ${stdout && html`<${Text} text=${stdout} name="stdout" />`}
    ${stderr && html`<${Text} text=${stderr} name="stderr" />`}
    ${execution.truncated && html`<p class="muted small">The output was over the limit, and the server cut it.</p>`}
    <${Displays} displays=${displays} />
    ${result !== null && !isShown && html`<${Text} text=${result} name="result" />`}
    ${error && html`<${Text} text=${error.traceback || `${error.name}: ${error.message}`} name="error" />`}
    <${Caveats} caveats=${execution.caveats} />
    ${files.length > 0 && html`<div class="row wraps"><${FileChips} files=${files} /></div>`}
  `;
}

/** It stays open until the cell has run, so that a lost connection does not lose the code. */
export function CellEditor({ thread, code: initial, language, stop, onDone }) {
  const [code, setCode] = useState(initial);
  const field = useRef();
  useLayoutEffect(() => field.current.focus(), []);
  const run = async () => (await thread.runCell(code, language)) && onDone();
  return html`<div class="editor">
    <textarea ref=${field} aria-label="Code" placeholder="Python, run in this conversation's container" value=${code}
      spellcheck=${false} autocapitalize="off" wrap="off" rows=${Math.min(20, code.split("\n").length + 1)}
      onInput=${(event) => setCode(event.target.value)}
      onKeyDown=${(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run()}></textarea>
    <div class="row end">
      <button type="button" class="quiet" onClick=${onDone}>Cancel</button>
      ${stop || html`<button type="button" class="primary" title="Ctrl+Enter" disabled=${thread.busy || !code.trim()} onClick=${run}>Run</button>`}
    </div>
  </div>`;
}
