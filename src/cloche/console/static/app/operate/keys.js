// The tenant's API keys.
import { post, remove, session } from "../base/api.js";
import { Badge, confirmed, useAction } from "../base/controls.js";
import { shortId } from "../base/format.js";
import { Icon } from "../base/icons.js";
import { usePages } from "../base/pages.js";
import { html, useState } from "../base/view.js";
import { Listing, Page, When } from "./layout.js";

export function Keys({ menu }) {
  const pages = usePages("/keys");
  const [act, { busy, error }] = useAction();
  const [made, setMade] = useState(null);
  const [operator, setOperator] = useState(false);
  const caller = session.caller ?? {};
  const create = () => act(async () => {
    setMade(await post("/keys", { operator }));
    await pages.reload();
  });
  const revoke = async ({ id }) => {
    const text = id === caller.key_id ? "You signed in with it, so you will be signed out." : `Whatever uses ${shortId(id)} will stop working.`;
    if (!(await confirmed("Revoke this key?", text, "Revoke"))) return;
    if (made?.id === id) setMade(null);
    act(() => remove(`/keys/${id}`).then(pages.reload));
  };
  const columns = {
    Key: ({ id }) => html`<code>${id}</code> ${id === caller.key_id && html`<${Badge} tone="good" label="This sign-in" />`}`,
    Role: (key) => (key.operator ? "Operator" : "Member"),
    Created: (key) => html`<${When} at=${key.created_at} />`,
    ...(caller.operator && { Actions: (key) => html`<button disabled=${busy} onClick=${() => revoke(key)}>Revoke</button>` }),
  };
  const tools = caller.operator && html`<div class="row spaced">
    <label class="row"><input type="checkbox" checked=${operator} onChange=${() => setOperator(!operator)} />Operator</label>
    <button class="primary" disabled=${busy} onClick=${create}><${Icon} name="plus" />New key</button>
  </div>`;
  const lead = caller.operator
    ? html`Keys to this tenant. For another, run <code>cloche keys create --tenant NAME</code>.`
    : "Keys to this tenant. Only an operator can make or revoke one.";
  return html`<${Page} title="Keys" lead=${lead} menu=${menu} tools=${tools} error=${error ?? pages.error}>
    <div role="status">${made && html`<${Secret} key=${made.id} secret=${made.secret} />`}</div>
    <${Listing} pages=${pages} columns=${columns} empty="No stored keys. CLOCHE_API_KEY, if it is set, is not listed." />
  <//>`;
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
