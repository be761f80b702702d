// Files wherever they appear: on their way up, beside an answer, and in the panel.
import { filePath, fileUrl, send } from "../base/api.js";
import { Badge, Facts, Hash, IconButton, Problem, confirmed } from "../base/controls.js";
import { ago, count, fileName, size } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { BLOCKS } from "../base/verdicts.js";
import { html, useLoaded, useState } from "../base/view.js";
import { Download } from "./download.js";
import { Frame } from "./output.js";
import { Profile } from "./profile.js";

const MAX_CHIPS = 12;
// Each profile costs a sandbox.
const MAX_PROFILES = 8;
const MAX_CHART_BYTES = 16 * 1024 ** 2;

export const isBlocked = (file) => file.verdict !== "accepted";
export const isChart = (file) =>
  !isBlocked(file) && file.bytes <= MAX_CHART_BYTES && /^image\/(png|jpeg|gif|webp|svg\+xml)$/.test(file.media_type);
export const Name = ({ path }) => html`<bdi class="clipped" title=${fileName(path)}>${fileName(path)}</bdi>`;
export const Blocked = ({ file }) => html`<${Name} path=${file.path} /><${Badge} tone="bad" label=${BLOCKS[file.verdict]} />`;

export function FileChips({ files }) {
  const chip = (file) => isBlocked(file)
    ? html`<span class="chip blocked"><${Blocked} file=${file} /></span>`
    : html`<${Download} class="chip" file=${file}><${Icon} name="download" /><${Name} path=${file.path} /><//>`;
  const [limit, setLimit] = useState(MAX_CHIPS);
  return html`${files.slice(0, limit).map(chip)}
    ${files.length > limit && html`<button class="chip" onClick=${() => setLimit(limit * 4)}>${count(files.length - limit, "more file")}</button>`}`;
}

export function Chart({ file }) {
  const isSvg = file.media_type === "image/svg+xml";
  const [gone, setGone] = useState(false);
  const { data } = useLoaded(async () => isSvg && (await send("GET", `${filePath(file)}/content`)).text(), [file.id]);
  const title = `Chart: ${fileName(file.path)}`;
  if (isSvg) return data && html`<${Frame} markup=${data} title=${title} />`;
  if (gone) return html`<p class="muted small">${fileName(file.path)} could not be loaded. Its container may be deleted.</p>`;
  return html`<img class="chart" src=${fileUrl(file)} alt=${title} onError=${() => setGone(true)} />`;
}

/** Files that are going up, and those that came after the last question, with what was found in them. */
export function Uploads({ thread }) {
  const since = thread.turns.findLast((turn) => turn.question !== null)?.created_at ?? 0;
  const isGoingUp = ({ path }) => thread.uploads.some(({ file, error }) => !error && file.name === fileName(path));
  const isNew = ({ created_at: at }) => at > since && at >= thread.conversation.created_at;
  const fresh = thread.files.filter((file) => file.source === "user" && isNew(file) && !isGoingUp(file));
  return html`
    ${fresh.slice(-MAX_PROFILES).map((file) => html`<section class="upload" key=${file.id}>
      <h2 class="row"><${Icon} name="file" /><${Name} path=${file.path} /><span class="muted">${size(file.bytes)}</span></h2>
      <${Profile} file=${file} />
    </section>`)}
    ${thread.uploads.map((upload) => html`<section class="upload">
      <h2 class="row"><${Icon} name="file" /><${Name} path=${upload.file.name} /></h2>
      ${upload.error
        ? html`<${Problem} error=${upload.error}><${IconButton} icon="close" label="Dismiss" onClick=${() => thread.dismiss(upload)} /><//>`
        : html`<progress aria-label="Upload" value=${upload.progress}></progress>`}
    </section>`)}
  `;
}

export function FileDetail({ file, thread, onDeleted }) {
  const remove = async () => {
    const agreed = await confirmed("Delete this file?", `Code will no longer find ${fileName(file.path)}.`, "Delete");
    if (agreed && (await thread.deleteFile(file))) onDeleted();
  };
  const origin = `${file.source === "user" ? "Uploaded" : "Made by code"} ${ago(file.created_at)}`;
  return html`
    <section>
      <h3 class="subject"><bdi>${fileName(file.path)}</bdi></h3>
      <${Facts} facts=${{ Size: size(file.bytes), Origin: origin, "SHA-256": html`<${Hash} sha256=${file.sha256} />` }} />
      <div class="row">
        <${Download} class="button" file=${file}><${Icon} name="download" />Download<//>
        <button class="quiet" disabled=${thread.busy} onClick=${remove}>Delete</button>
      </div>
    </section>
    <section>${isChart(file) ? html`<${Chart} file=${file} />` : html`<${Profile} file=${file} />`}</section>
  `;
}
