// The containers that the caller may see, refreshed while the page is in view.
import { get, post, remove } from "../base/api.js";
import { Badge, Search, Waiting, confirmed, firstClick } from "../base/controls.js";
import { shortId, size } from "../base/format.js";
import { usePolling } from "../base/fresh.js";
import { query, usePages } from "../base/pages.js";
import { attempt } from "../base/toast.js";
import { html, useState } from "../base/view.js";
import { Listing, Page, Person, Select, When, seesEveryone, useFields } from "./layout.js";

const REFRESH_MS = 5000;
const STATES = {
  running: { label: "Running", tone: "good" },
  idle: { label: "Idle", tone: "good" },
  frozen: { label: "Frozen", tone: "cool" },
  stored: { label: "Stored", tone: "neutral" },
};
const STATE_CHOICES = { "": "Any state", awake: "Awake", ...Object.fromEntries(Object.entries(STATES).map(([state, { label }]) => [state, label])) };
const ORDERS = { created: "Newest first", last_used: "Last used first", memory: "Most memory first" };

const name = ({ id, alias, name, runtime, network_policy: { allowed_domains: hosts } }) => html`
  <div class="name"><bdi>${alias || (name !== "auto" && name) || ""}</bdi></div>
  <code class="muted" title=${id}>${shortId(id)}</code> <span class="muted small">· ${runtime}</span>
  ${hosts?.length > 0 && html`<div class="name muted small">May reach ${hosts.join(", ")}</div>`}`;

export function Containers({ menu }) {
  const [{ sort, ...wanted }, bind] = useFields({ sort: "created" });
  const pages = usePages(`/containers${query({ sort, ...wanted })}`);
  const [doing, setDoing] = useState({});
  usePolling(pages.reload, REFRESH_MS);
  /** Only this container's row waits for the work. */
  const act = async ({ id }, activity, work) => {
    setDoing((old) => ({ ...old, [id]: activity }));
    await attempt(work);
    await pages.reload();
    setDoing((old) => ({ ...old, [id]: null }));
  };
  const hibernate = (container) => act(container, "Hibernating", async () => {
    const path = `/containers/${container.id}`;
    if ((await get(path)).state === "running") {
      const text = "A cell is running in this container, and it cannot hibernate before that ends. Its variables and files are kept.";
      if (!(await confirmed("Stop the cell?", text, "Stop and hibernate"))) return;
      await post(`${path}/interrupt`);
    }
    await post(`${path}/hibernate`);
  });
  const discard = async (container) => {
    const text = `The files, variables, outputs and receipts of ${shortId(container.id)} will be gone for good.`;
    if (await confirmed("Delete this container?", text, "Delete")) act(container, "Deleting", () => remove(`/containers/${container.id}`));
  };
  const columns = {
    Container: name,
    Conversation: ({ conversation }) => conversation && html`<a href="#/c/${conversation.id}" dir="auto">${conversation.title || "Untitled"}</a>`,
    ...(seesEveryone() && { Owner: Person }),
    State: ({ state }) => html`<${Badge} ...${STATES[state]} />`,
    Memory: (each) => html`<span class="nowrap">${each.memory_bytes ? size(each.memory_bytes) : "0"} <span class="muted">of ${size(each.memory_limit_bytes)}</span></span>`,
    "Last used": (each) => html`<${When} at=${each.last_active_at} /><div class="muted small">made <${When} at=${each.created_at} /></div>`,
    Actions: (each) => doing[each.id] ? html`<${Waiting}>${doing[each.id]}<//>` : html`
      ${each.state !== "stored" && html`<button onClick=${firstClick(() => hibernate(each))}>Hibernate</button>`}
      <button onClick=${firstClick(() => discard(each))}>Delete</button>`,
  };
  return html`<${Page} title="Containers" menu=${menu} error=${pages.error}
    lead="Each keeps its files and variables. Hibernating frees its memory, and the next cell wakes it.">
    <div class="filters" role="search">
      <${Search} label="Name or id" ...${bind("q")} />
      <${Select} label="State" options=${STATE_CHOICES} ...${bind("state")} />
      ${seesEveryone() && html`<${Search} label="Owner" ...${bind("user")} />`}
      <${Select} label="Order" options=${ORDERS} ...${bind("sort")} />
    </div>
    <${Listing} pages=${pages} columns=${columns}
      empty=${query(wanted) ? "No container matches." : "No containers yet. The first file or cell makes one."} />
  <//>`;
}
