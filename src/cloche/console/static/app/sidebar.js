// The way to every page: conversations above, the operator's pages below.
import { signOut } from "./base/account.js";
import { session } from "./base/api.js";
import { IconButton, Problem, useAction } from "./base/controls.js";
import { Icon } from "./base/icons.js";
import { useScheme } from "./base/kept.js";
import { html } from "./base/view.js";
import { Audit } from "./operate/audit.js";
import { Containers } from "./operate/containers.js";
import { Keys } from "./operate/keys.js";
import { Runtimes } from "./operate/runtimes.js";
import { Usage } from "./operate/usage.js";

export const PAGES = {
  containers: { title: "Containers", icon: "box", Page: Containers },
  usage: { title: "Usage", icon: "chart", Page: Usage },
  runtimes: { title: "Runtimes", icon: "layers", Page: Runtimes },
  keys: { title: "Keys", icon: "key", Page: Keys },
  audit: { title: "Audit log", icon: "list", Page: Audit },
};

const Link = ({ href, current, children, ...rest }) =>
  html`<li><a href=${href} aria-current=${current ? "page" : undefined} ...${rest}>${children}</a></li>`;

export function Sidebar({ place, conversations, onLeave }) {
  const [scheme, toggleScheme] = useScheme();
  const [act, { error }] = useAction();
  const recent = conversations.items?.toSorted((a, b) => b.updated_at - a.updated_at);
  return html`<nav class="sidebar" aria-label="Main"
    onClick=${(event) => event.target.closest("a") && onLeave()}
    onKeyDown=${(event) => event.key === "Escape" && onLeave()}>
    <p class="wordmark"><${Icon} name="cloche" />cloche</p>
    <a class="button" href="#/"><${Icon} name="plus" />New conversation</a>
    <div class="recent">
      <h2 class="eyebrow">Conversations</h2>
      ${recent?.length === 0 && html`<p class="muted small">None yet.</p>`}
      <ul>
        ${recent?.map(({ id, title, metadata }) => html`<${Link} key=${id} href="#/c/${id}" current=${place.thread?.id === id} title=${title}>
          ${metadata.forked_from && html`<${Icon} name="fork" /><span class="unseen">Fork:</span>`}
          <span class="clipped">${title || "Untitled"}</span>
        <//>`)}
      </ul>
      ${conversations.hasMore && html`<button class="quiet" onClick=${conversations.more}>Show older</button>`}
      ${conversations.isCut && html`<p class="muted small">These are the latest 10,000.</p>`}
    </div>
    <div>
      <h2 class="eyebrow">Operate</h2>
      <ul>
        ${Object.entries(PAGES).map(([name, { title, icon }]) =>
          html`<${Link} href="#/${name}" current=${place.page === name}><${Icon} name=${icon} />${title}<//>`)}
      </ul>
    </div>
    <${Problem} error=${error} />
    <div class="account row">
      <span class="clipped grow"><span class="muted">Tenant</span> ${session.caller?.tenant}</span>
      <${IconButton} icon="moon" label="Dark theme" aria-pressed=${scheme === "dark"} onClick=${toggleScheme} />
      <${IconButton} icon="leave" label="Sign out" onClick=${() => act(signOut)} />
    </div>
  </nav>`;
}
