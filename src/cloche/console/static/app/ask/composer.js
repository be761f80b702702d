// Where a question is written and files are picked.
import { IconButton } from "../base/controls.js";
import { Icon } from "../base/icons.js";
import { html, useEffect, useRef, useState } from "../base/view.js";
import { CellEditor } from "./cell.js";

export function Composer({ thread }) {
  const [picker, field] = [useRef(), useRef()];
  const [coding, setCoding] = useState(false);
  const hasKeyboard = matchMedia("(pointer: fine)").matches;
  useEffect(() => void (hasKeyboard && field.current?.focus()), [coding]);
  const submit = (event) => {
    event.preventDefault();
    thread.ask(thread.draft);
  };
  const picked = ({ target }) => {
    thread.add([...target.files]);
    target.value = "";
  };
  const stop = thread.running && html`<button type="button" onClick=${thread.stop}><${Icon} name="stop" />Stop</button>`;
  if (coding) return html`<div class="composer"><${CellEditor} thread=${thread} code="" stop=${stop} onDone=${() => setCoding(false)} /></div>`;
  return html`<form class="composer" onSubmit=${submit}>
    <textarea id="question" ref=${field} aria-label="Question" value=${thread.draft}
      rows=${Math.min(8, thread.draft.split("\n").length)}
      placeholder=${thread.turns.length ? "Ask a follow-up" : "Ask a question"}
      onInput=${(event) => thread.write(event.target.value)}
      onKeyDown=${(event) => event.key === "Enter" && hasKeyboard && !event.shiftKey && !event.isComposing && submit(event)}></textarea>
    <div class="row">
      <input type="file" multiple hidden ref=${picker} onChange=${picked} />
      <${IconButton} icon="attach" label="Add files" onClick=${() => picker.current.click()} />
      <${IconButton} icon="code" label="Write a cell" onClick=${() => setCoding(true)} />
      <span class="grow"></span>
      ${stop || html`<button class="primary" disabled=${thread.busy || !thread.draft.trim()}>Ask<${Icon} name="send" /></button>`}
    </div>
  </form>`;
}
