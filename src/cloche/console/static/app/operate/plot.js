// A bar plot made of plain elements, so that it takes the theme and any width. Screen readers get it as a table.
import { duration, size } from "../base/format.js";
import { html, useState } from "../base/view.js";

/** The top of the scale: round in the unit that it will be shown in, and with a round half. */
function ceiling(most, format) {
  const units = new Map([[size, [1024 ** 3, 1024 ** 2, 1024]], [duration, [3600, 60, 1, 0.001]]]);
  const unit = units.get(format)?.find((each) => most >= each) ?? 1;
  const power = 10 ** Math.floor(Math.log10(Math.max(most / unit, 1)));
  return [2, 4, 6, 8, 10].map((step) => step * power * unit).find((top) => top >= most);
}

/** Series that are not `stacked` stand behind one another, the first in front. */
export function Plot({ title, labels, series, format, stacked }) {
  const [pointed, setPointed] = useState(null);
  const reach = (index, upTo) => (stacked ? series.slice(0, upTo + 1) : [series[upTo]]).reduce((sum, { values }) => sum + values[index], 0);
  const most = Math.max(...labels.map((_, index) => reach(index, series.length - 1)));
  const top = ceiling(most, format);
  const used = series.filter(({ values }) => values.some(Boolean));
  const bar = (index) => series.map(({ kind, values }, upTo) =>
    values[index] > 0 && html`<i class=${kind} style=${{ height: `${(100 * reach(index, upTo)) / top}%` }}></i>`).reverse();
  return html`<figure class="plot">
    <figcaption class="row"><span class="grow">${title}</span><span class="muted small">${labels[pointed]}</span></figcaption>
    <div class="canvas" aria-hidden="true">
      <div class="scale">${[top, top / 2, 0].map((value) => html`<span>${value ? most > 0 && format(value) : "0"}</span>`)}</div>
      <div class="bars" onPointerLeave=${() => setPointed(null)}>
        ${most ? labels.map((_, index) => html`<div onPointerEnter=${() => setPointed(index)}>${bar(index)}</div>`) : html`<p class="muted">Nothing in this period</p>`}
      </div>
      <div class="times">${[0, Math.floor(labels.length / 2), labels.length - 1].map((index) => html`<span>${labels[index]}</span>`)}</div>
    </div>
    <ul class="legend" aria-hidden="true">
      ${used.map(({ kind, label, values }) => html`<li><i class=${kind}></i>${label} ${pointed !== null && html`<b>${format(values[pointed] ?? 0)}</b>`}</li>`)}
    </ul>
    ${most > 0 && html`<div class="unseen"><table>
      <thead><tr><th>From</th>${used.map(({ label }) => html`<th>${label}</th>`)}</tr></thead>
      <tbody>${labels.map((label, index) => reach(index, series.length - 1) > 0 &&
        html`<tr><th>${label}</th>${used.map(({ values }) => html`<td>${format(values[index])}</td>`)}</tr>`)}</tbody>
    </table></div>`}
  </figure>`;
}
