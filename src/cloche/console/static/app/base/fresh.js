// Keeps what a page shows up to date: after a lost connection, a visit elsewhere, or a change in another tab.
import { changes, session } from "./api.js";
import { useCounter, useEffect, useRef, useState, useWatched } from "./view.js";

function useReconnection(callback) {
  const { online } = useWatched(session);
  const wasOnline = useRef(online);
  useEffect(() => {
    if (online && !wasOnline.current) callback();
    wasOnline.current = online;
  }, [online]);
}

/** Calls `refresh` whenever anything may have changed unseen. */
export function useRefresh(refresh) {
  useReconnection(refresh);
  useEffect(() => {
    const leaving = new AbortController();
    const look = () => document.hidden || refresh();
    document.addEventListener("visibilitychange", look, { signal: leaving.signal });
    changes.addEventListener("message", look, { signal: leaving.signal });
    return () => leaving.abort();
  }, [refresh]);
}

/** For changes that other people and programs make. The next look waits for the last one's reply. */
export function usePolling(look, everyMs) {
  useEffect(() => {
    let busy = false;
    const timer = setInterval(async () => {
      if (busy || document.hidden || !session.online) return;
      busy = true;
      await look();
      busy = false;
    }, everyMs);
    return () => clearInterval(timer);
  }, [look, everyMs]);
}

/** `{ data, error, reload }`. Data stays while it is reloaded, and goes when `keys` change. */
export function useLoaded(load, keys) {
  const [round, reload] = useCounter();
  const [state, setState] = useState({});
  const subject = JSON.stringify(keys);
  useReconnection(() => state.error && reload());
  useEffect(() => {
    const leaving = new AbortController();
    load(leaving.signal).then(
      (data) => leaving.signal.aborted || setState({ subject, data }),
      (error) => leaving.signal.aborted || setState((old) => ({ ...(old.subject === subject && old), subject, error })),
    );
    return () => leaving.abort();
  }, [subject, round]);
  return { ...(state.subject === subject && state), reload };
}
