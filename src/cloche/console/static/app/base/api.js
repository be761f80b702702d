// The console's one way to the server: the public API, with the sign-in cookie.
import { recall } from "./kept.js";
import { Watched } from "./view.js";

// The server sends a comment every 5 s, so a longer silence is a dead connection.
const SILENCE_MS = 30_000;
const RETRY_MS = 1500;

/** `caller` is undefined until it is known, and null when nobody is signed in. */
export const session = Object.assign(new Watched(), { caller: undefined, online: true });

export const nameOf = (caller) => caller?.signed_in_as ?? "nobody";

/** Tells the other tabs that this one changed something. */
export const changes = new BroadcastChannel("cloche.changes");

/** A request that is sent again with the same key happens once. `randomUUID` would need https. */
export const newRepeatKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** All tabs share one cookie, so each request says whose page it comes from, and the server refuses a stale one. */
const headers = () => ({
  "x-cloche-console": "1",
  ...(session.caller !== undefined && { "x-cloche-signed-in-as": nameOf(session.caller) }),
});

/** `status` is 0 when the server could not be reached. */
class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

/** It does not ask /healthz, which fails while the disk is full. The console is needed then, to delete containers. */
async function waitForServer() {
  session.set({ online: false });
  do await pause();
  while (!(await fetch("/", { method: "HEAD", signal: AbortSignal.timeout(SILENCE_MS) }).then((r) => r.ok, () => false)));
  session.set({ online: true });
}

function unreachable() {
  if (session.online) waitForServer();
  return new ApiError(0, "The server could not be reached.");
}

/** A browser drops an expired cookie, so the server sees no credential and cannot say why. The page works that out. */
function whySignedOut(error) {
  if (error?.code !== "invalid_api_key") return error;
  if (recall("signed-in")) return { message: "Your sign-in has expired. Sign in again." };
  return session.caller && { message: "You signed out in another tab." };
}

function refusal(status, body) {
  const signsOut = status === 401 && body?.error?.code !== "bad_link"; // a used link leaves the sign-in as it was
  if (signsOut && session.caller !== null) session.set({ caller: null, problem: whySignedOut(body?.error) });
  if (!body?.error && status > 501) return unreachable(); // a proxy is speaking for a server that is away
  return new ApiError(status, body?.error?.message ?? `The server answered with status ${status}.`);
}

export async function send(method, path, { body, signal, repeatKey } = {}) {
  const all = { ...headers(), ...(repeatKey && { "idempotency-key": repeatKey }) };
  let response;
  try {
    response = await fetch(`/v1${path}`, { method, signal, headers: all, body: body && JSON.stringify(body) });
  } catch (error) {
    throw signal?.reason?.name === "AbortError" ? error : unreachable();
  }
  if (!response.ok) throw refusal(response.status, await response.json().catch(() => null));
  if (method === "POST" || method === "DELETE") changes.postMessage(null);
  return response;
}

const json = (method) => async (path, body, repeatKey) =>
  (await send(method, path, { body, repeatKey })).json().catch(() => Promise.reject(unreachable()));
export const [get, post, remove] = ["GET", "POST", "DELETE"].map(json);

/** Calls `onEvent` with the data of each server-sent event, until the stream ends. */
export async function stream(path, signal, onEvent) {
  const silence = new AbortController();
  const giveUp = () => silence.abort(new Error("silence"));
  let timer = setTimeout(giveUp, SILENCE_MS);
  try {
    const response = await send("GET", path, { signal: AbortSignal.any([signal, silence.signal]) });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ; ) {
      const { done, value } = await reader.read().catch((error) => Promise.reject(signal.aborted ? error : unreachable()));
      if (done) return;
      clearTimeout(timer);
      timer = setTimeout(giveUp, SILENCE_MS);
      const lines = value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const event of lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)))) {
        if (event.type === "error") throw event.status === 401 ? refusal(401, event) : new ApiError(event.status, event.error.message);
        onEvent(event);
      }
    }
  } finally {
    clearTimeout(timer);
  }
}

/** Not with fetch, which cannot report an upload's progress. */
export function upload(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    const form = new FormData();
    form.append("file", file);
    request.open("POST", `/v1${path}`);
    request.responseType = "json";
    for (const header of Object.entries(headers())) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => {
      if (request.status !== 200) return reject(refusal(request.status, request.response));
      changes.postMessage(null);
      resolve(request.response);
    };
    request.onerror = () => reject(new ApiError(0, "It could not be sent. The connection was lost, or it is a folder, or it is over the size limit."));
    request.send(form);
  });
}

export const filePath = (file) => `/containers/${file.container_id}/files/${file.id}`;
export const fileUrl = (file) => `/v1${filePath(file)}/content`;
