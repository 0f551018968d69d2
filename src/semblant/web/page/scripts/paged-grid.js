// A grid of equal tiles for a list that the API pages, such as the people or a person's faces.

import { getJson } from "./api.js";
import { createButton, createErrorNotice, createSpinner, h, setChildren } from "./dom.js";
import { createUniformRowHeight, Grid } from "./grid.js";
import { statusEvents } from "./status.js";

const PAGE_SIZE = 200;
const MAX_PAGE_SIZE = 1000; // the API's limit

/** Shows a list in `elements`, loads more as the user scrolls, and reloads it after a change. */
export class PagedGrid {
  items = [];
  #options;
  #grid;
  #footer = h("footer.results-footer", {}, createSpinner("Loading…"));
  #hasMore = true;
  #isStale = false;
  #isLoading = false;
  #hasFailed = false;

  /**
   * @param {string} options.path The API endpoint, which returns an array of objects with an `id`.
   * @param {object} options.params Its query parameters, without paging.
   * @param {number} [options.initialCount] The items to load at first, if more than a page.
   * @param {number} options.aspectRatio Of each tile.
   * @param {function} [options.onLoad] Called after `items` has changed.
   * `options.label`, `options.createTile` and `options.signal` are as for a Grid.
   */
  constructor(options) {
    this.#options = options;
    const { label, createTile, aspectRatio, signal } = options;
    this.#grid = new Grid({
      label,
      createTile,
      signal,
      getRowHeight: createUniformRowHeight(aspectRatio),
      onRender: (isNearEnd) => {
        if (isNearEnd && this.#hasMore && !this.#hasFailed) this.#loadItems();
      },
    });
    this.elements = [this.#grid.element, this.#footer];
    for (const eventType of ["contentchange", "reconnect"]) {
      statusEvents.addEventListener(eventType, () => this.#reloadItems(), { signal });
    }
    this.#reloadItems();
  }

  #reloadItems() {
    this.#isStale = true;
    this.#loadItems();
  }

  /** Fetch the loaded items again if they are stale, or else the next page, unless loading. */
  async #loadItems() {
    if (this.#isLoading) return;
    const isReload = this.#isStale;
    this.#isStale = false;
    this.#isLoading = true;
    try {
      const keptItems = isReload ? [] : this.items;
      const loadedCount = this.items.length || (this.#options.initialCount ?? 0);
      const count = isReload ? Math.max(PAGE_SIZE, loadedCount) : PAGE_SIZE;
      this.#mergeItems([...keptItems, ...(await this.#fetchItems(keptItems.length, count))]);
      this.#hasFailed = false;
    } catch (error) {
      this.#hasFailed = true;
      const retryButton = createButton("Try again", () => this.#reloadItems());
      setChildren(
        this.#footer,
        createErrorNotice("This list could not be loaded", error, retryButton),
      );
    }
    this.#isLoading = false;
    if (this.#hasFailed || this.#options.signal.aborted) return;
    setChildren(this.#footer, this.#hasMore && createSpinner("Loading…"));
    this.#grid.setItems(this.items);
    this.#options.onLoad?.();
    if (this.#isStale) this.#loadItems();
  }

  /** Resolve to up to `count` items from `offset`, and set `#hasMore`. */
  async #fetchItems(offset, count) {
    const { path, params, aspectRatio, signal } = this.#options;
    const items = [];
    do {
      const limit = Math.min(MAX_PAGE_SIZE, count - items.length);
      const page = await getJson(path, { ...params, limit, offset: offset + items.length }, signal);
      items.push(...page.map((item) => ({ ...item, width: aspectRatio, height: 1 })));
      this.#hasMore = page.length === limit;
    } while (this.#hasMore && items.length < count);
    return items;
  }

  /** Set `items` to the distinct `newItems`. An unchanged item keeps its object and its tile. */
  #mergeItems(newItems) {
    const itemsByJson = new Map(this.items.map((item) => [JSON.stringify(item), item]));
    const entries = newItems.map((item) => [
      item.id,
      itemsByJson.get(JSON.stringify(item)) ?? item,
    ]);
    this.items = [...new Map(entries).values()];
  }
}
