// Small parts that many pages share.
import { Icon } from "./icons.js";
import { Watched, html, useLayoutEffect, useRef, useState, useWatched } from "./view.js";

export const IconButton = ({ icon, label, ...rest }) =>
  html`<button type="button" class="quiet square" aria-label=${label} title=${label} ...${rest}><${Icon} name=${icon} /></button>`;

export const Problem = ({ error, children }) =>
  error && html`<p class="note bad" role="alert"><${Icon} name="alert" /><span>${error.message}</span>${children}</p>`;

export const Badge = ({ tone, label }) => html`<span class="badge ${tone}">${label}</span>`;

export const Waiting = ({ children }) => html`<p class="waiting" role="status"><span class="pulse"></span>${children ?? "Loading"}</p>`;

export const Facts = ({ facts }) =>
  html`<dl class="facts">${Object.entries(facts).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;

export const Hash = ({ sha256 }) => html`<code class="hash" title="SHA-256">${sha256}</code>`;

/** What is inside is not made until it is opened. */
export function Fold({ summary, open: initially = false, class: kind = "", children }) {
  const [chosen, setChosen] = useState(null);
  const open = chosen ?? initially;
  return html`<div class="fold ${kind}">
    <button type="button" class="summary" aria-expanded=${open} onClick=${() => setChosen(!open)}><${Icon} name="chevron" />${summary}</button>
    ${open && children}
  </div>`;
}

/** `[act, { busy, error }]`, for a button whose request may fail. */
export function useAction() {
  const [state, setState] = useState({});
  const act = async (work) => {
    setState({ busy: true });
    setState(await work().then(() => ({}), (error) => ({ error })));
  };
  return [act, state];
}

const asked = new Watched();

/** Resolves to whether the user agreed. */
export const confirmed = (title, text, verb) => new Promise((resolve) => asked.set({ question: { title, text, verb, resolve } }));

export function Confirmation() {
  const { question } = useWatched(asked);
  const dialog = useRef();
  useLayoutEffect(() => dialog.current?.showModal(), [question]);
  useLayoutEffect(() => () => void (asked.question = null), []); // the next person to sign in is not asked
  if (!question) return null;
  const closed = (event) => {
    question.resolve(event.target.returnValue === "yes");
    asked.set({ question: null });
  };
  return html`<dialog ref=${dialog} onClose=${closed} aria-labelledby="confirmation">
    <h2 id="confirmation">${question.title}</h2>
    <p>${question.text}</p>
    <div class="row end">
      <button type="button" onClick=${() => dialog.current.close()}>Cancel</button>
      <button type="button" class="danger" onClick=${() => dialog.current.close("yes")}>${question.verb}</button>
    </div>
  </dialog>`;
}

export function saveText(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
