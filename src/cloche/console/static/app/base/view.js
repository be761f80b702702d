// Preact with htm, and the few hooks that every page needs.
import htm from "../../vendor/htm.js";
import { useEffect, useLayoutEffect, useReducer, useState } from "../../vendor/hooks.js";
import { h } from "../../vendor/preact.js";

export { useEffect, useLayoutEffect, useMemo, useRef, useState } from "../../vendor/hooks.js";
export { h, render } from "../../vendor/preact.js";
export const html = htm.bind(h);

/** State that lives outside the components that show it. */
export class Watched {
  watchers = new Set();

  set(fields) {
    Object.assign(this, fields);
    for (const watcher of this.watchers) watcher();
  }
}

/** `[count, addOne]`. */
export const useCounter = () => useReducer((count) => count + 1, 0);

export function useWatched(watched) {
  const [, redraw] = useCounter();
  useLayoutEffect(() => {
    watched.watchers.add(redraw);
    return () => watched.watchers.delete(redraw);
  }, [watched]);
  return watched;
}

export function useMedia(query) {
  const [matches, setMatches] = useState(matchMedia(query).matches);
  useEffect(() => {
    const media = matchMedia(query);
    media.onchange = () => setMatches(media.matches);
    return () => (media.onchange = null);
  }, [query]);
  return matches;
}

export function useTitle(title) {
  useEffect(() => void (document.title = `${title} · cloche`), [title]);
}
