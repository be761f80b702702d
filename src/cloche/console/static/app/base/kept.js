// What this browser remembers: the theme, and unsent questions and code. Storage may be full or turned off.
import { Watched, useMedia, useWatched } from "./view.js";

export function recall(name) {
  try {
    return localStorage.getItem(`cloche.${name}`) ?? "";
  } catch {
    return "";
  }
}

export function keep(name, text) {
  try {
    text ? localStorage.setItem(`cloche.${name}`, text) : localStorage.removeItem(`cloche.${name}`);
  } catch {
    // It then lasts as long as the page does.
  }
}

/** `[the rest of its name, text]` for everything whose name starts with `prefix`. */
export function keptBelow(prefix) {
  const start = `cloche.${prefix}`;
  try {
    return Object.entries(localStorage).filter(([name]) => name.startsWith(start)).map(([name, text]) => [name.slice(start.length), text]);
  } catch {
    return [];
  }
}

/** How the names of one person's drafts start. No other person's can start the same way. */
export const draftsOf = (owner) => `draft.${owner.replaceAll(".", "%2E")}.`;

/** Removes every draft, apart from those of `owner`. */
export function forgetDrafts(owner) {
  for (const [rest] of keptBelow("draft.")) {
    if (!owner || !`draft.${rest}`.startsWith(draftsOf(owner))) keep(`draft.${rest}`, "");
  }
}

const theme = new Watched();

function choose(chosen) {
  keep("theme", chosen);
  document.documentElement.style.colorScheme = chosen;
  theme.set({ chosen });
}

/** `[scheme, toggle]`. Toggling back to the system's scheme follows the system again. */
export function useScheme() {
  const system = useMedia("(prefers-color-scheme: dark)") ? "dark" : "light";
  const scheme = useWatched(theme).chosen || system;
  const other = scheme === "dark" ? "light" : "dark";
  return [scheme, () => choose(other === system ? "" : other)];
}

choose(recall("theme"));
