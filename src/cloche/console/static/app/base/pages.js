// A listing of the API, a page at a time.
import { get } from "./api.js";
import { useRefresh } from "./fresh.js";
import { Watched, useEffect, useMemo, useWatched } from "./view.js";

const PAGE = 50;
const MAX_ITEMS = 10_000;

/** A query string of the fields that have a value. */
export function query(fields) {
  const given = String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));
  return given && `?${given}`;
}

class Pages extends Watched {
  items = null;
  hasMore = false;
  isCut = false;
  error = null;
  #limit = PAGE;
  #round = 0;

  constructor(path) {
    super();
    this.path = path + (path.includes("?") ? "&" : "?");
  }

  /** Everything that is shown is read again, since any of it may have changed. */
  reload = async () => {
    const round = ++this.#round;
    const fields = await get(`${this.path}limit=${this.#limit}`).then(
      (page) => ({ items: page.data, hasMore: page.has_more && this.#limit < MAX_ITEMS, isCut: page.has_more && this.#limit >= MAX_ITEMS, error: null }),
      (error) => ({ error }),
    );
    if (round === this.#round) this.set(fields);
  };

  more = () => {
    this.#limit = Math.min(this.#limit * 2, MAX_ITEMS);
    return this.reload();
  };
}

export function usePages(path) {
  const pages = useWatched(useMemo(() => new Pages(path), [path]));
  useEffect(() => void pages.reload(), [pages]);
  useRefresh(pages.reload);
  return pages;
}
