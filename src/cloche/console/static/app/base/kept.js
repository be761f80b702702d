// What this browser remembers: the theme and unsent questions. Storage may be full or turned off.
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

/** Removes every unsent question, apart from those of `owner`. */
export function forgetDrafts(owner) {
  const isOthers = (name) => name.startsWith("cloche.draft.") && !name.startsWith(`cloche.draft.${owner}.`);
  try {
    for (const name of Object.keys(localStorage).filter(isOthers)) localStorage.removeItem(name);
  } catch {
    // Then none was kept.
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
