// The files and other data behind a figure and, where one was replaced, the version that was read.
import { Badge, Hash } from "../base/controls.js";
import { fileName, size } from "../base/format.js";
import { html } from "../base/view.js";
import { Name } from "./files.js";

const MAX_RECEIVED = 20;
const SOURCES = { sql: "Database", http: "Web", dataset: "Data set", skill: "Skill", function: "Function" };

/** A large file has no hash in `read`, so its size must tell the versions apart. */
const isRead = (file, read) =>
  read.some(({ name, bytes, sha256 }) => name === fileName(file.path) && (sha256 ? sha256 === file.sha256 : bytes === file.bytes));

function remark(file, versions, read, current) {
  const wereRead = versions.filter((each) => isRead(each, read));
  const isKnown = wereRead.length > 0 && (wereRead.length < versions.length || read.every(({ sha256 }) => sha256));
  const isReplaced = file !== versions.at(-1) || current.some(({ path, sha256 }) => path === file.path && sha256 !== file.sha256);
  const version = versions.length > 1 && `Version ${versions.indexOf(file) + 1} of ${versions.length}.`;
  const fate = isReplaced && "It has been replaced since.";
  const doubt = versions.length > 1 && !isKnown && file === versions.at(-1) && "It is not known which version the code read.";
  const badge = isKnown && (isReplaced || version) && (wereRead.includes(file)
    ? { tone: isReplaced ? "warn" : "good", label: "This version was read" }
    : { tone: "neutral", label: "Not read" });
  return { badge, text: [version, fate, doubt].filter(Boolean).join(" ") };
}

/** `read` is what the code was seen to read, and `current` what is there now. */
export function Inputs({ files, read = [], current = [] }) {
  const inOrder = files.toSorted((a, b) => a.before_step - b.before_step);
  const distinct = inOrder.filter((file) => file === inOrder.findLast(({ path, sha256 }) => path === file.path && sha256 === file.sha256));
  if (!distinct.length) return html`<p class="muted">None: the code was given no file.</p>`;
  return html`<ul class="inputs">${distinct.map((file) => {
    const { badge, text } = remark(file, distinct.filter(({ path }) => path === file.path), read, current);
    return html`<li>
      <div class="row"><${Name} path=${file.path} /><span class="muted small">${size(file.bytes)} · SHA-256</span></div>
      <${Hash} sha256=${file.sha256} />
      ${text && html`<p class="version small">${badge && html`<${Badge} ...${badge} /> `}${text}</p>`}
    </li>`;
  })}</ul>`;
}

/** A section of a trace: what came to these steps of a receipt from a database, a host or a shared folder. */
export function Received({ steps }) {
  const received = steps.flatMap((step) => step.received ?? []).filter(({ error }) => !error);
  if (!received.length) return null;
  return html`<li>
    <h3>What it got from outside ${received.length > MAX_RECEIVED && html`<span>the last ${MAX_RECEIVED} of ${received.length}</span>`}</h3>
    <ul class="inputs">${received.slice(-MAX_RECEIVED).map(({ kind, name, bytes, sha256, sampled }) => html`<li>
      <div class="row"><${Name} path=${name} /><span class="muted small">${SOURCES[kind]} · ${size(bytes)}${sampled && " · hashed in part"}</span></div>
      <${Hash} sha256=${sha256} />
    </li>`)}</ul>
  </li>`;
}
