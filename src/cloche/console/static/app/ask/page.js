// A conversation: its turns and the composer, with the workspace or a figure's trace beside them.
import { session } from "../base/api.js";
import { IconButton, Problem, Waiting, confirmed } from "../base/controls.js";
import { Icon } from "../base/icons.js";
import { html, useEffect, useLayoutEffect, useMedia, useRef, useState, useTitle, useWatched } from "../base/view.js";
import { Composer } from "./composer.js";
import { FileDetail, Uploads } from "./files.js";
import { Trace } from "./trace.js";
import { Turn } from "./turn.js";
import { Welcome } from "./welcome.js";
import { Workspace } from "./workspace.js";

const NEAR_THE_END_PX = 120;

export function ThreadPage({ thread, menu, onListChange }) {
  useWatched(thread);
  const { online } = useWatched(session);
  const roomy = useMedia("(min-width: 1180px)");
  const [chosen, show, hide] = usePanel();
  const panel = chosen ?? (roomy && thread.id ? { kind: "workspace" } : { kind: "none" });
  const dropping = useDrop(thread);
  const [scroller, content] = useFollowing(thread.uploads.at(-1) ?? thread.turns.at(-1)?.id);
  const title = thread.conversation?.title || "New conversation";
  const open = panel.kind !== "none";
  useTitle(title);
  useEffect(() => void (online && thread.load()), [online]);
  useEffect(() => () => thread.close(), []);
  useEffect(() => void onListChange(), [thread.id, title]);

  return html`<div class="thread" onKeyDown=${(event) => event.key === "Escape" && chosen && hide()}>
    <main tabindex="-1" inert=${open && !roomy}>
      <header class="bar">
        ${menu}
        <h1 class="clipped grow">${title}</h1>
        ${thread.conversation && html`<${Actions} thread=${thread} />
          <${IconButton} icon="panel" label="Files and variables" aria-pressed=${panel.kind === "workspace"}
            onClick=${() => show({ kind: panel.kind === "workspace" ? "none" : "workspace" })} />`}
      </header>
      <div class="scroller" ref=${scroller}>
        <div class="column" ref=${content}>
          ${thread.loading ? html`<${Waiting} />` : html`
            ${thread.hasEarlier && html`<button class="earlier" onClick=${thread.loadEarlier}>Show earlier turns</button>`}
            ${!thread.turns.length && html`<${Welcome} thread=${thread} />`}
            ${thread.turns.map((turn) => html`<${Turn} key=${turn.id} turn=${turn} thread=${thread} selected=${panel.claim}
              onTrace=${(claim) => show({ kind: "trace", claim, turn })} />`)}
            <${Uploads} thread=${thread} />`}
        </div>
      </div>
      <div class="column foot">
        <${Problem} error=${thread.error} />
        <${Composer} thread=${thread} />
      </div>
    </main>
    ${open && !roomy && html`<div class="scrim" onClick=${hide}></div>`}
    ${open && html`<${Panel} panel=${panel} takesFocus=${Boolean(chosen)} thread=${thread} show=${show}
      onClose=${panel.kind === "workspace" && roomy ? () => show({ kind: "none" }) : hide} />`}
    ${dropping && html`<div class="dropping"><p>Drop to add to this conversation</p></div>`}
  </div>`;
}

function Actions({ thread }) {
  const remove = async () => {
    const text = "Its turns, files and variables will be gone for good. A fork keeps its own, and a container that was made apart from it stays.";
    if (await confirmed("Delete this conversation?", text, "Delete")) thread.delete();
  };
  return html`
    <button class="quiet shrinks" disabled=${thread.busy} onClick=${thread.fork} title="Continue in a copy, with the same files and variables">
      <${Icon} name="fork" /><span>Fork</span>
    </button>
    ${thread.containerId && html`<a class="button quiet shrinks" href="/v1/containers/${thread.containerId}/notebook" download>
      <${Icon} name="download" /><span>Notebook</span>
    </a>`}
    <${IconButton} icon="trash" label="Delete conversation" disabled=${thread.busy} onClick=${remove} />
  `;
}

function Panel({ panel, takesFocus, thread, show, onClose }) {
  const element = useRef();
  const title = { workspace: "Workspace", trace: "Trace", file: "File" }[panel.kind];
  useLayoutEffect(() => void (takesFocus && element.current.focus()), [takesFocus && panel]);
  return html`<aside class="panel" aria-label=${title}>
    <header class="bar"><h2 class="grow">${title}</h2><${IconButton} icon="close" label="Close panel" onClick=${onClose} /></header>
    <div class="scroller" tabindex="0" ref=${element}>
      ${panel.kind === "workspace" && html`<${Workspace} thread=${thread} onOpen=${(file) => show({ kind: "file", file })} />`}
      ${panel.kind === "trace" && html`<${Trace} claim=${panel.claim} turn=${panel.turn} thread=${thread} />`}
      ${panel.kind === "file" && html`<${FileDetail} file=${panel.file} thread=${thread} onDeleted=${onClose} />`}
    </div>
  </aside>`;
}

/** `[panel, show, hide]`. Hiding gives the focus back to whatever opened it. */
function usePanel() {
  const [panel, setPanel] = useState(null);
  const opener = useRef();
  useLayoutEffect(() => void (panel || opener.current?.focus()), [panel]);
  const show = (next) => {
    if (!document.activeElement.closest(".panel")) opener.current = document.activeElement;
    setPanel(next);
  };
  return [panel, show, () => setPanel(null)];
}

/** Whether files are being held over the window. Dropped where nothing listens, they would replace the page. */
function useDrop(thread) {
  const [dropping, setDropping] = useState(false);
  useLayoutEffect(() => {
    const leaving = new AbortController();
    const handle = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      setDropping(event.type === "dragover" || (event.type === "dragleave" && Boolean(event.relatedTarget)));
      if (event.type === "drop") thread.add([...event.dataTransfer.files]);
    };
    for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, handle, { signal: leaving.signal });
    return () => leaving.abort();
  }, [thread]);
  return dropping;
}

/** Keeps the end in view as work arrives, until the reader scrolls back or clicks. A new turn or file starts it again. */
function useFollowing(latest) {
  const [scroller, content, following] = [useRef(), useRef(), useRef(true)];
  const follow = () => {
    const view = scroller.current;
    // An answer that is taller than the window is read from its top.
    const answer = content.current.querySelector(":scope > .turn:last-child .answer");
    if (following.current) view.scrollTop = answer ? answer.parentElement.offsetTop : view.scrollHeight;
  };
  useLayoutEffect(() => {
    const view = scroller.current;
    const observer = new ResizeObserver(follow);
    observer.observe(content.current);
    const isAtEnd = () => view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_THE_END_PX;
    for (const type of ["pointerdown", "keydown"]) view.addEventListener(type, () => (following.current = false));
    for (const type of ["wheel", "touchmove"]) {
      view.addEventListener(type, (event) => (following.current = event.deltaY > 0 && isAtEnd()), { passive: true });
    }
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    following.current = true;
    follow();
  }, [latest]);
  return [scroller, content];
}
