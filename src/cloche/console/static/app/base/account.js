// Signing in and out. Nothing of one person's stays for the next, in this tab or in another.
import { get, nameOf, pause, post, remove, session } from "./api.js";
import { forgetDrafts } from "./kept.js";

const tabs = new BroadcastChannel("cloche.account");
let previous = null;

// If the sign-in is no longer this tab's, the refusal clears the page.
tabs.onmessage = () => session.caller && get("/sign_in").catch(() => {});

function become(caller) {
  if (previous && previous !== nameOf(caller)) history.replaceState(null, "", "#/");
  previous = nameOf(caller);
  forgetDrafts(previous);
  session.set({ caller, problem: null });
}

/** Finds out who is signed in already. */
export async function resume() {
  let caller;
  while (caller === undefined) caller = await get("/sign_in").catch((error) => (error.status ? null : pause()));
  caller ? become(caller) : session.set({ caller });
}

export async function signIn(credential) {
  const caller = await post("/sign_in", credential);
  // The printed link and CLOCHE_API_KEY have no id, so nothing says that the same person is back.
  if (!caller.key_id && !session.caller) forgetDrafts();
  become(caller);
  tabs.postMessage("changed");
}

export async function signOut() {
  await remove("/sign_in");
  session.set({ caller: null, problem: null });
  history.replaceState(null, "", "#/");
  forgetDrafts();
  tabs.postMessage("changed");
}
