// Links that save a file. A CSV file cannot mark text, so one that code wrote comes with its formulas escaped.
import { filePath, fileUrl, send } from "../base/api.js";
import { IconButton } from "../base/controls.js";
import { fileName } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { Watched, html, useLayoutEffect, useWatched } from "../base/view.js";

const TABLES = ["text/csv", "text/tab-separated-values"];
const latest = new Watched();

export function Download({ file, children, ...rest }) {
  if (file.source === "user" || !TABLES.includes(file.media_type)) return html`<a href=${fileUrl(file)} download ...${rest}>${children}</a>`;
  const path = `${filePath(file)}/for_spreadsheet`;
  const tell = () => send("HEAD", path).then((reply) => latest.set({ file: reply.headers.has("x-cloche-escaped") && file }), () => {});
  return html`<a href="/v1${path}" download onClick=${tell} ...${rest}>${children}</a>`;
}

export function DownloadNote() {
  const { file } = useWatched(latest);
  useLayoutEffect(() => () => void (latest.file = null), []);
  return html`<div role="status">${file && html`<p class="note warn floating">
    <${Icon} name="alert" />
    <span>
      You got an escaped copy of <bdi>${fileName(file.path)}</bdi>: an apostrophe stands before each cell that a spreadsheet would run as a formula. <a href=${fileUrl(file)} download>Download it as written</a>
    </span>
    <${IconButton} icon="close" label="Dismiss" onClick=${() => latest.set({ file: null })} />
  </p>`}</div>`;
}
