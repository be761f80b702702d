// What was found in a file, which is also what the model is told. Doubts come first.
import { filePath, get } from "../base/api.js";
import { Problem, Waiting } from "../base/controls.js";
import { count, number } from "../base/format.js";
import { html, useLoaded } from "../base/view.js";
import { Notices } from "./cell.js";

export function Profile({ file }) {
  const { data, error } = useLoaded(() => get(`${filePath(file)}/profile`), [file.id]);
  if (!data) return error ? html`<${Problem} error=${error} />` : html`<${Waiting}>Reading the file<//>`;
  return html`<div class="profile">
    ${data.problem && html`<${Notices} notices=${[{ message: data.problem }]} />`}
    ${data.summary && html`<p>${data.summary}</p>`}
    ${data.outline.length > 0 && html`<ul class="small">${data.outline.map((line) => html`<li>${line}</li>`)}</ul>`}
    ${data.excerpt && html`<blockquote class="muted small">${data.excerpt}</blockquote>`}
    ${data.tables.map((table) => html`<${Table} table=${table} />`)}
  </div>`;
}

function Table({ table }) {
  const rows = table.whole ? count(table.rows, "row") : `A large table; this is of its first ${count(table.rows, "row")}`;
  const heading = ({ name, type, missing }) =>
    html`<th><bdi>${name}</bdi><small>${type}${missing > 0 && ` · ${number(missing)} missing`}</small></th>`;
  return html`
    <p class="muted">${[table.member, table.sheet, rows, count(table.column_count, "column")].filter(Boolean).join(" · ")}</p>
    <${Notices} notices=${table.doubts.map((doubt) => ({ message: `Doubt: ${doubt}` }))} />
    <div class="overflow" tabindex="0"><table>
      <thead><tr>${table.columns.map(heading)}</tr></thead>
      <tbody>${table.sample.map((row) => html`<tr>${row.map((value) => html`<td><bdi>${value}</bdi></td>`)}</tr>`)}</tbody>
    </table></div>
    ${table.notes.length > 0 && html`<p class="muted small">Read as: ${table.notes.join("; ")}</p>`}
  `;
}
