// One conversation's state, and everything that can be done to it. It draws nothing.
import { get, newRepeatKey, pause, post, remove, session, stream, upload } from "../base/api.js";
import { Watched } from "../base/view.js";
import { Drafts } from "./drafts.js";
import { after } from "./events.js";

const TURNS_PER_PAGE = 20;
const MAX_FILES = 500;
const REDRAW_MS = 80;
let threads = 0;

const textOf = (turn) => turn.question ?? turn.steps[0]?.code;

export class Thread extends Watched {
  key = ++threads;
  conversation = null;
  /** The address names a conversation that is deleted, or is someone else's. */
  missing = false;
  turns = [];
  hasEarlier = false;
  files = [];
  hasMoreFiles = false;
  variables = [];
  uploads = [];
  /** A file was put in a new container, because the conversation's own had been deleted. */
  containerReplaced = false;
  sending = false;
  error = null;
  #closing = new AbortController();
  #followed = new Set();
  #forkKey = newRepeatKey();
  #goneContainerId;
  #isSettled = false;
  #opening = null;
  #redraw = null;
  #reads = 0;
  #looks = 0;

  /** Without an id it is a blank page, and the first file or question makes the conversation. */
  constructor(id) {
    super();
    this.id = id;
    this.drafts = new Drafts(id);
  }

  get #path() {
    return `/conversations/${this.id}`;
  }

  get loading() {
    return Boolean(this.id) && !this.conversation && !this.missing;
  }

  get isOthers() {
    return Boolean(this.conversation) && this.conversation.user !== session.caller?.user;
  }

  /** Someone else has shared it. */
  get readOnly() {
    return this.isOthers && Boolean(session.caller?.user) && !session.caller.admin;
  }

  get writable() {
    return !this.loading && !this.missing && !this.readOnly;
  }

  get containerGone() {
    return Boolean(this.conversation) && this.conversation.container_id === this.#goneContainerId;
  }

  get containerId() {
    return this.containerGone ? null : this.conversation?.container_id;
  }

  get running() {
    return this.turns.find((turn) => turn.status === "in_progress");
  }

  get uploading() {
    return this.uploads.some((each) => !each.error);
  }

  get busy() {
    return this.sending || !this.writable || Boolean(this.running) || this.uploading;
  }

  close() {
    this.#closing.abort();
  }

  write(name, text) {
    this.drafts.set(name, text);
    this.set({});
  }

  /** Reads everything again. Also after a lost connection, when anything may have happened. */
  load = () => {
    this.#isSettled = false;
    return this.poll();
  };

  /** Reads everything again if the conversation has been used since. */
  poll = () => this.#read();

  loadEarlier = () => this.#trying(async () => {
    const first = this.turns[0];
    const page = await get(`${this.#path}/turns?limit=${TURNS_PER_PAGE}&after=${first.id}`);
    if (this.turns[0] === first) this.set({ turns: [...page.data.toReversed(), ...this.turns], hasEarlier: page.has_more });
  });

  /** `draft` names where the text was written. It is cleared only once the server has stored the turn. */
  ask(question, draft) {
    return this.#send("turns", { question }, question, draft);
  }

  runCell(code, language, draft) {
    return this.#send("cells", { code, language, background: true }, code, draft);
  }

  stop = () => this.#trying(() => this.running && post(`/turns/${this.running.id}/cancel`));

  async add(files) {
    const waiting = files.map((file) => ({ file, progress: 0 }));
    this.set({ uploads: [...this.uploads.filter((each) => !each.error), ...waiting] });
    for (const each of waiting) {
      try {
        await upload(`/containers/${await this.#openContainer()}/files`, each.file, (progress) => {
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

  async deleteFile(file) {
    await remove(`/containers/${file.container_id}/files/${file.id}`);
    await this.#look();
  }

  /** Renames it, or shares it. */
  async change(fields) {
    const conversation = await post(this.#path, fields);
    this.#reads++;
    this.set({ conversation: { ...this.conversation, title: conversation.title, shared: conversation.shared } });
  }

  fork = () => this.#sending(async () => {
    const { id, metadata } = await post(`${this.#path}/fork`, undefined, this.#forkKey);
    // The mark only tells the two apart in the sidebar, so a fork whose metadata is full goes without.
    await post(`/conversations/${id}`, { metadata: { ...metadata, forked_from: this.id } }).catch(() => {});
    if (!this.#closing.signal.aborted) location.hash = `#/c/${id}`;
  }, "Forking again is safe: it makes no second copy.");

  delete = () => this.#sending(async () => {
    await remove(this.#path);
    this.drafts.clear();
    location.hash = "#/";
  });

  async #read() {
    if (!this.id || this.sending) return;
    const round = ++this.#reads;
    try {
      const conversation = await get(this.#path);
      // `updated_at` counts whole seconds, so after a change the turns are read once more.
      const isSettled = conversation.updated_at === this.conversation?.updated_at;
      const page = (!isSettled || !this.#isSettled) && (await get(`${this.#path}/turns?limit=${TURNS_PER_PAGE}`));
      if (round !== this.#reads) return;
      this.#isSettled = isSettled;
      this.set({ conversation, missing: false, ...(this.loading && { error: null }), ...(page && this.#merged(page)) });
      if (!page) return;
      this.#noticeArrival();
      for (const turn of this.turns) if (turn.status === "in_progress") this.#follow(turn.id);
      await this.#look();
    } catch (error) {
      if (round !== this.#reads) return;
      if (error.status === 404) this.set({ missing: true, conversation: null, turns: [], error: null });
      else if (this.loading) this.set({ error });
    }
  }

  /** A turn that has not changed stays the same object, so that it is not drawn again. */
  #merged(page) {
    const turns = page.data.toReversed().map((turn) => {
      const known = this.turns.find(({ id }) => id === turn.id);
      return known && (this.#followed.has(turn.id) || JSON.stringify(known) === JSON.stringify(turn)) ? known : turn;
    });
    const earlier = this.turns.slice(0, Math.max(0, this.turns.findIndex(({ id }) => id === turns[0]?.id)));
    return earlier.length && page.has_more ? { turns: [...earlier, ...turns] } : { turns, hasEarlier: page.has_more };
  }

  /** What was sent and got no reply is remembered, with its key, so that sending it again cannot make a second turn. */
  get #unanswered() {
    return JSON.parse(this.drafts.get("unanswered") || "null");
  }

  async #send(route, body, text, draft) {
    if (this.busy || !text.trim()) return;
    const sent = this.#unanswered?.text === text ? this.#unanswered : { text, draft, key: newRepeatKey(), lastId: this.turns.at(-1)?.id };
    this.drafts.set("unanswered", JSON.stringify(sent));
    await this.#sending(async () => {
      await this.#open();
      const turn = await post(`${this.#path}/${route}`, body, sent.key);
      const conversation = { ...this.conversation, title: this.conversation.title || (turn.question ?? "") };
      this.#arrived({ text, draft });
      this.set({ conversation, uploads: [], containerReplaced: false, turns: [...this.turns.filter(({ id }) => id !== turn.id), turn] });
      this.#follow(turn.id);
    }, "What you wrote is still here. Sending it again is safe: it will not happen twice.");
  }

  #noticeArrival() {
    const sent = this.#unanswered;
    const since = sent ? this.turns.slice(this.turns.findIndex(({ id }) => id === sent.lastId) + 1) : [];
    if (since.some((turn) => textOf(turn) === sent.text)) this.#arrived(sent);
  }

  #arrived({ text, draft }) {
    this.drafts.set("unanswered", "");
    if (this.drafts.get(draft) === text) {
      this.drafts.set(draft, "");
      this.drafts.set(`${draft}.open`, "");
    }
    this.set({ error: null });
  }

  /** Makes the conversation if there is none yet. Calls that overlap share one request. */
  #open() {
    const open = async () => {
      // Files may still be waiting their turn when someone else signs in.
      if (!this.drafts.areMine) throw new Error("You are no longer signed in.");
      if (this.id) return;
      const conversation = await post("/conversations");
      this.drafts.moveTo(conversation.id);
      this.set({ id: conversation.id, conversation });
      if (!this.#closing.signal.aborted) location.replace(`#/c/${this.id}`);
    };
    return (this.#opening ??= open().finally(() => (this.#opening = null)));
  }

  async #openContainer() {
    await this.#open();
    const known = this.conversation?.container_id;
    const { id } = await post(`${this.#path}/container`);
    this.#reads++;
    this.set({ conversation: { ...this.conversation, container_id: id }, ...(known && known !== id && { containerReplaced: true }) });
    return id;
  }

  /** Reads the files and variables. Asking for variables would wait behind a running cell. */
  async #look() {
    const round = ++this.#looks;
    const show = (fields) => round === this.#looks && this.set(fields);
    const id = this.conversation?.container_id;
    if (!id) return;
    try {
      const page = await get(`/containers/${id}/files?limit=${MAX_FILES}`);
      show({ files: page.data.toReversed(), hasMoreFiles: page.has_more });
      if (!this.running) show({ variables: (await get(`/containers/${id}/variables`)).data });
    } catch (error) {
      if (error.status !== 404) throw error;
      this.#goneContainerId = id;
      show({ files: [], variables: [] });
    }
  }

  /** Streams a running turn, and reconnects until it ends. Each connection replays the events from the start. */
  async #follow(id) {
    if (this.#followed.has(id)) return;
    this.#followed.add(id);
    const { signal } = this.#closing;
    const isRunning = () => !signal.aborted && this.turns.find((turn) => turn.id === id)?.status === "in_progress";
    try {
      while (isRunning()) {
        let fresh = true;
        await stream(`/turns/${id}/events`, signal, (event) => {
          const start = fresh && { steps: [], notices: [] };
          fresh = false;
          this.turns = this.turns.map((turn) => (turn.id === id ? after({ ...turn, ...start }, event) : turn));
          this.#changed();
        }).catch((error) => {
          if (![0, 429, 503].includes(error.status)) throw error;
        });
        if (isRunning()) await pause();
      }
    } catch (error) {
      if (!signal.aborted) this.set({ error });
    }
    this.#followed.delete(id);
    if (!signal.aborted && !isRunning()) this.load();
  }

  /** Output can come thousands of times a second. */
  #changed() {
    this.#redraw ??= setTimeout(() => {
      this.#redraw = null;
      this.set({});
    }, REDRAW_MS);
  }

  /** Sends one change at a time. A read that is under way may predate the change, so its reply is dropped. */
  async #sending(work, advice) {
    if (this.sending) return;
    this.#reads++;
    this.set({ sending: true });
    await this.#trying(work, advice);
    this.set({ sending: false });
    if (this.error) this.load();
  }

  /** `advice` is for a request that got no reply. */
  async #trying(work, advice) {
    this.set({ error: null });
    try {
      await work();
    } catch (error) {
      this.set({ error: { message: [error.message, error.status === 0 && advice].filter(Boolean).join(" ") } });
    }
  }
}
