// The page for a browser that is not signed in.
import { signIn } from "./base/account.js";
import { Problem, useAction } from "./base/controls.js";
import { Icon } from "./base/icons.js";
import { html, useTitle } from "./base/view.js";

export function SignIn({ problem }) {
  const [act, { busy, error }] = useAction();
  useTitle("Sign in");
  const submit = (event) => {
    event.preventDefault();
    const key = event.target.elements.key.value.trim();
    act(() => signIn({ key }));
  };
  return html`<main class="sign-in">
    <form onSubmit=${submit}>
      <p class="wordmark"><${Icon} name="cloche" />cloche</p>
      <h1>Sign in</h1>
      <p class="muted">Open the link that <code>cloche serve</code> printed when it started, or enter an API key.</p>
      <label for="key">API key</label>
      <input id="key" name="key" type="password" autocomplete="current-password" required autofocus />
      <${Problem} error=${error ?? problem} />
      <button class="primary" disabled=${busy}>Sign in</button>
      <p class="muted small">No key? <code>cloche keys create</code> makes one.</p>
    </form>
  </main>`;
}
