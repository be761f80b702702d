// One conversation's state, and everything that can be done to it. It draws nothing.
import { get, nameOf, pause, post, remove, session, stream, upload } from "../base/api.js";
import { keep, recall } from "../base/kept.js";
import { Watched } from "../base/view.js";

const TURNS_PER_PAGE = 20;
const MAX_FILES = 500;
const LIVE_CHARS = 20_000;
const REDRAW_MS = 80;
const UNSENT = "cell";
let threads = 0;

export class Thread extends Watched {
  key = ++threads;
  conversation = null;
  turns = [];
  hasEarlier = false;
  files = [];
  variables = [];
  uploads = [];
  containerGone = false;
  sending = false;
  error = null;
  #owner = nameOf(session.caller);
  #closing = new AbortController();
  #followed = new Set();
  #opening = null;
  #cell = null;
  #redraw = null;
  #round = 0;

  /** Without an id it is a blank page, and the first file or question makes the conversation. */
  constructor(id) {
    super();
    this.id = id;
    this.loading = Boolean(id);
    this.draft = recall(this.#draftName);
  }

  get #draftName() {
    return `draft.${this.#owner}.${this.id ?? "new"}`;
  }

  get #path() {
    return `/conversations/${this.id}`;
  }

  get containerId() {
    return this.containerGone ? null : this.conversation?.container_id;
  }

  get running() {
    return this.turns.find((turn) => turn.status === "in_progress");
  }

  get busy() {
    return this.sending || this.loading || Boolean(this.running) || this.uploads.some((each) => !each.error);
  }

  close() {
    this.#closing.abort();
  }

  write(draft) {
    if (this.#owner === nameOf(session.caller)) keep(this.#draftName, draft);
    this.set({ draft });
  }

  /** Also after a lost connection, when anything may have happened. */
  load = () => this.#trying(async () => {
    if (!this.id || this.#cell || this.sending) return;
    const known = new Set(this.turns.map(({ id }) => id));
    const [conversation, page] = await Promise.all([get(this.#path), get(`${this.#path}/turns?limit=${TURNS_PER_PAGE}`)]);
    const live = (turn) => this.#followed.has(turn.id) && this.turns.find(({ id }) => id === turn.id);
    const turns = page.data.toReversed().map((turn) => live(turn) || turn);
    // A turn may have begun while the page was on its way.
    turns.push(...this.turns.filter(({ id }) => !known.has(id) && !turns.some((turn) => turn.id === id)));
    this.set({ conversation, turns, hasEarlier: page.has_more, loading: false });
    for (const turn of turns) if (turn.status === "in_progress") this.#follow(turn.id);
    await this.#look();
  });

  loadEarlier = () => this.#trying(async () => {
    const first = this.turns[0];
    const page = await get(`${this.#path}/turns?limit=${TURNS_PER_PAGE}&after=${first.id}`);
    if (this.turns[0] === first) this.set({ turns: [...page.data.toReversed(), ...this.turns], hasEarlier: page.has_more });
  });

  /** The draft is cleared only once the server has stored the question. */
  async ask(question) {
    if (this.busy || !question.trim()) return;
    this.set({ sending: true, uploads: [] });
    await this.#trying(async () => {
      await this.#open();
      const turn = await post(`${this.#path}/turns`, { question });
      if (this.draft === question) this.write("");
      const conversation = { ...this.conversation, title: this.conversation.title || question };
      this.set({ conversation, turns: [...this.turns.filter(({ id }) => id !== turn.id), turn] });
      this.#follow(turn.id);
    }, "Your question is still here; send it again.");
    this.set({ sending: false });
  }

  /** Resolves to whether it ran. */
  async runCell(code, language = "python") {
    if (this.busy || !code.trim()) return false;
    const cell = (this.#cell = new AbortController());
    const unsent = { id: UNSENT, question: null, status: "in_progress", steps: [{ id: UNSENT, code, language, live: "" }] };
    this.set({ turns: [...this.turns, unsent] });
    const ran = await this.#trying(async () => {
      await this.#open();
      const body = { code, language, stream: true };
      await stream("POST", `${this.#path}/cells`, body, cell.signal, (event) => this.#apply(UNSENT, event));
    });
    this.#cell = null;
    this.set({ turns: this.turns.filter(({ id }) => id !== UNSENT) });
    if (ran) this.#trying(() => this.#look());
    return ran;
  }

  stop = () => this.#trying(async () => {
    if (this.#cell) await post(`/containers/${this.containerId}/interrupt`);
    else if (this.running) await post(`/responses/${this.running.id}/cancel`);
  });

  async add(files) {
    const waiting = files.map((file) => ({ file, progress: 0 }));
    this.set({ uploads: [...this.uploads.filter((each) => !each.error), ...waiting] });
    for (const each of waiting) {
      try {
        await this.#open();
        await upload(`/containers/${this.containerId}/files`, each.file, (progress) => {
          each.progress = progress;
          this.#changed();
        });
        await this.#look();
        this.dismiss(each);
      } catch (error) {
        each.error = error;
        this.#changed();
      }
    }
  }

  dismiss(upload) {
    this.set({ uploads: this.uploads.filter((each) => each !== upload) });
  }

  deleteFile = (file) => this.#trying(async () => {
    await remove(`/containers/${file.container_id}/files/${file.id}`);
    await this.#look();
  });

  fork = () => this.#trying(async () => {
    const { id, metadata } = await post(`${this.#path}/fork`);
    // The mark only tells the two apart in the sidebar, so a fork whose metadata is full goes without.
    await post(`/conversations/${id}`, { metadata: { ...metadata, forked_from: this.id } }).catch(() => {});
    location.hash = `#/c/${id}`;
  });

  delete = () => this.#trying(async () => {
    await remove(this.#path);
    this.write("");
    location.hash = "#/";
  });

  /** Makes sure of the conversation and its container. */
  #open() {
    const open = async () => {
      // Files may still be waiting their turn when someone else signs in.
      if (this.#owner !== nameOf(session.caller)) throw new Error("You are no longer signed in.");
      if (!this.id) {
        const conversation = await post("/conversations");
        keep(this.#draftName, "");
        this.set({ id: conversation.id, conversation });
        this.write(this.draft);
        if (!this.#closing.signal.aborted) location.replace(`#/c/${this.id}`);
      }
      const { id } = await post(`${this.#path}/container`);
      this.set({ conversation: { ...this.conversation, container_id: id }, containerGone: false });
    };
    return (this.#opening ??= open().finally(() => (this.#opening = null)));
  }

  /** Reads the files and variables. Asking for variables would wait behind a running cell. */
  async #look() {
    const round = ++this.#round;
    const show = (fields) => round === this.#round && this.set(fields);
    if (!this.conversation.container_id) return;
    const path = `/containers/${this.conversation.container_id}`;
    try {
      const page = await get(`${path}/files?limit=${MAX_FILES}`);
      show({ files: page.data.toReversed(), hasMoreFiles: page.has_more });
      if (!this.running) show({ variables: (await get(`${path}/variables`)).data });
    } catch (error) {
      if (error.status !== 404) throw error;
      show({ files: [], variables: [], containerGone: true });
    }
  }

  /** The answer goes on without us, and each connection tells it from the start. */
  async #follow(id) {
    if (this.#followed.has(id)) return;
    this.#followed.add(id);
    const { signal } = this.#closing;
    const isRunning = () => !signal.aborted && this.turns.find((turn) => turn.id === id)?.status === "in_progress";
    await this.#trying(async () => {
      while (isRunning()) {
        let fresh = true;
        await stream("GET", `/turns/${id}/events`, null, signal, (event) => {
          if (fresh) this.#change(id, () => ({ steps: [], notices: [] }));
          fresh = false;
          this.#apply(id, event);
        }).catch((error) => {
          if (![0, 429, 503].includes(error.status)) throw error;
        });
        if (isRunning()) await pause();
      }
      await this.#look();
    });
    this.#followed.delete(id);
  }

  #apply(id, event) {
    const last = (change) => this.#change(id, ({ steps }) => ({
      steps: steps.map((step, index) => (index === steps.length - 1 ? { ...step, ...change(step) } : step)),
    }));
    switch (event.type) {
      case "thinking":
        return this.#change(id, () => ({ activity: event.repairing ? "Mending figures that did not trace" : "Thinking" }));
      case "code": {
        const step = { id: event.execution_id, code: event.code, language: "python", live: "" };
        return this.#change(id, ({ steps }) => ({ steps: [...steps, step], activity: "Running code" }));
      }
      case "output":
        return last(({ live }) => ({ live: (live + event.text).slice(-LIVE_CHARS) }));
      case "execution":
        return last(() => ({ execution: event.execution }));
      case "notice":
        return this.#change(id, ({ notices }) => ({ notices: [...notices, event.notice] }));
      case "turn":
        return this.#change(id, () => event.turn);
    }
  }

  #change(id, change) {
    this.turns = this.turns.map((turn) => (turn.id === id ? { ...turn, ...change(turn) } : turn));
    this.#changed();
  }

  /** Output can come thousands of times a second. */
  #changed() {
    this.#redraw ??= setTimeout(() => {
      this.#redraw = null;
      this.set({});
    }, REDRAW_MS);
  }

  async #trying(work, advice) {
    this.set({ error: null });
    try {
      await work();
      return true;
    } catch (error) {
      const message = [error.message, advice].filter(Boolean).join(" ");
      if (error.name !== "AbortError") this.set({ error: { message }, loading: false });
      return false;
    }
  }
}
