// API keys: a user's own, or all of the tenant's for its administrator.
import { post, remove, session } from "../base/api.js";
import { Badge, Problem, confirmed, useAction } from "../base/controls.js";
import { shortId } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { usePages } from "../base/pages.js";
import { attempt } from "../base/toast.js";
import { html, useState } from "../base/view.js";
import { Field, Listing, Page, Person, Select, When, useFields } from "./layout.js";

const roleOf = (key) => (key.operator ? "Operator" : key.admin ? "Administrator" : "Member");

export function Keys({ menu }) {
  const pages = usePages("/keys");
  const [made, setMade] = useState(null);
  const caller = session.caller ?? {};
  const mayRevoke = (key) => (caller.admin || (caller.user && key.user === caller.user)) && (caller.operator || !key.operator) && (caller.admin || !key.admin);
  const revoke = async ({ id, name }) => {
    const text = id === caller.key_id ? "You signed in with it, so you will be signed out." : `Whatever uses ${name || shortId(id)} will stop working.`;
    if (!(await confirmed("Revoke this key?", text, "Revoke"))) return;
    if (made?.id === id) setMade(null);
    attempt(() => remove(`/keys/${id}`).then(pages.reload));
  };
  const columns = {
    Key: ({ id, name }) => html`<div class="name"><bdi>${name}</bdi></div>
      <code class="muted">${id}</code> ${id === caller.key_id && html`<${Badge} tone="good" label="This sign-in" />`}`,
    Owner: Person,
    Role: roleOf,
    Created: (key) => html`<${When} at=${key.created_at} />`,
    "Last used": ({ last_used_at: at }) => (at ? html`<${When} at=${at} />` : html`<span class="muted">Never</span>`),
    Actions: (key) => mayRevoke(key) && html`<button onClick=${() => revoke(key)}>Revoke</button>`,
  };
  const lead = caller.may_make_keys
    ? html`A key made here is one user's. <code>cloche keys create</code> makes one for a whole tenant.`
    : "An administrator can make you another key.";
  const created = (key) => {
    setMade(key);
    return pages.reload();
  };
  return html`<${Page} title="Keys" lead=${lead} menu=${menu} error=${pages.error}>
    ${caller.may_make_keys && html`<${NewKey} caller=${caller} onCreated=${created} />`}
    <div role="status">${made && html`<${Secret} key=${made.id} secret=${made.secret} />`}</div>
    <${Listing} pages=${pages} columns=${columns} empty=${caller.admin ? "No stored keys. CLOCHE_API_KEY, if it is set, is not listed." : "You have no keys."} />
  <//>`;
}

/** The name is cleared with each key, so that a double click cannot make two. */
function NewKey({ caller, onCreated }) {
  const [{ name, user, role }, bind] = useFields({ user: caller.user, role: "member" });
  const [act, { busy, error }] = useAction();
  const roles = { member: "Member", admin: "Administrator", ...(caller.operator && { operator: "Operator" }) };
  const create = (event) => {
    event.preventDefault();
    act(async () => {
      const key = await post("/keys", { name: name.trim(), user: user.trim(), admin: role === "admin", operator: role === "operator" });
      bind("name").onChange("");
      await onCreated(key);
    });
  };
  return html`<form class="filters" onSubmit=${create}>
      <${Field} label="Name" placeholder="What it is for" required ...${bind("name")} />
      ${caller.admin && html`<${Field} label="User" required ...${bind("user")} /><${Select} label="Role" options=${roles} ...${bind("role")} />`}
      <button class="primary" disabled=${busy}><${Icon} name="plus" />New key</button>
    </form>
    <${Problem} error=${error} />`;
}

function Secret({ secret }) {
  const [copied, setCopied] = useState(false);
  // There is no clipboard on a plain http page away from this machine; one click still selects the whole key.
  return html`<div class="secret good">
    <p><strong>Copy this key now.</strong> It cannot be shown again.</p>
    <div class="row">
      <code class="grow">${secret}</code>
      ${navigator.clipboard && html`<button onClick=${() => navigator.clipboard.writeText(secret).then(() => setCopied(true))}>${copied ? "Copied" : "Copy"}</button>`}
    </div>
  </div>`;
}
