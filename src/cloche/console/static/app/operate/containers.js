// The tenant's containers, refreshed while the page is in view.
import { post, remove } from "../base/api.js";
import { Badge, confirmed, useAction } from "../base/controls.js";
import { shortId, size } from "../base/format.js";
import { usePages } from "../base/pages.js";
import { html, useEffect } from "../base/view.js";
import { Listing, Page, When } from "./layout.js";

const REFRESH_MS = 5000;
const STATES = {
  running: { label: "Running", tone: "good" },
  idle: { label: "Idle", tone: "good" },
  frozen: { label: "Frozen", tone: "cool" },
  stored: { label: "Stored", tone: "neutral" },
};

export function Containers({ menu }) {
  const pages = usePages("/containers");
  const conversations = usePages("/conversations");
  const [act, { busy, error }] = useAction();
  useEffect(() => {
    const timer = setInterval(() => document.hidden || pages.reload(), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const hibernate = ({ id }) => act(() => post(`/containers/${id}/hibernate`).then(pages.reload));
  const discard = async ({ id }) => {
    const text = `The files, variables, outputs and receipts of ${shortId(id)} will be gone for good.`;
    if (await confirmed("Delete this container?", text, "Delete")) act(() => remove(`/containers/${id}`).then(pages.reload));
  };
  const name = (container) => {
    const used = conversations.items?.find((each) => each.container_id === container.id);
    const label = container.alias || used?.title || container.name || "Unnamed";
    return html`<div class="name">${used ? html`<a href="#/c/${used.id}">${label}</a>` : label}</div>
      <code class="muted" title=${container.id}>${shortId(container.id)}</code> <span class="muted small">· ${container.runtime}</span>`;
  };
  const columns = {
    Container: name,
    State: ({ state }) => html`<${Badge} ...${STATES[state]} />`,
    Memory: (each) => html`<span class="nowrap">${each.memory_bytes ? size(each.memory_bytes) : "0"} <span class="muted">of ${size(each.memory_limit_bytes)}</span></span>`,
    Created: (each) => html`<${When} at=${each.created_at} />`,
    "Last used": (each) => html`<${When} at=${each.last_active_at} />`,
    Actions: (each) => html`
      ${each.state !== "stored" && html`<button disabled=${busy} onClick=${() => hibernate(each)}>Hibernate</button>`}
      <button disabled=${busy} onClick=${() => discard(each)}>Delete</button>`,
  };
  return html`<${Page} title="Containers" menu=${menu} error=${error ?? pages.error}
    lead="Each keeps its files and variables. Hibernating frees its memory, and the next cell wakes it.">
    <${Listing} pages=${pages} columns=${columns} empty="No containers yet. The first file or question makes one." />
  <//>`;
}
