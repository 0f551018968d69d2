// The model of one search's results. The grid, the header and the detail dialog all render it.

import { getJson } from "./api.js";
import { applyPictureChanges, refreshPictures } from "./picture-changes.js";
import { libraryStatus } from "./status.js";

const FIRST_PAGE_SIZE = 60;
const PAGE_SIZE = 150;
const LEADING_HIT_COUNT = 60; // loaded before the target of a jump
const MAX_PAGE_SIZE = 1000; // the API's limit

const revisionsByHit = new WeakMap(); // the library revision for which a hit is known to be current

/**
 * Loads a search page by page: first the matches, and then the less certain results below the
 * cut-off. It dispatches "change" whenever `hits` or `error` has changed.
 *
 * A search by date may start at any `startOffset`, and load the previous pages later.
 */
export class SearchResults extends EventTarget {
  matches = [];
  lessCertainHits = [];
  response = null; // the first page's response, with the counts of the latest page of matches
  hasLastMatch = false;
  error = null; // of the last page request
  monthIndex = null; // of a search by date, once it is loaded
  scrollPosition = 0; // restored when the user returns to this search
  #seenIds = new Set(); // pages overlap if pictures are indexed between requests
  #hasLastHit = false;
  #offset;
  #lastTotal = 0; // of the ranking to which `#offset` refers
  #startTotal = 0; // of the ranking to which `startOffset` refers
  #deletedMatchCount = 0; // since `response.total` was set
  #pendingLoad = null;

  /**
   * @param {object} searchParams The query parameters of /api/search, without paging.
   * @param {number} startOffset The offset of `matches[0]` among all matches.
   */
  constructor(searchParams, startOffset = 0) {
    super();
    this.searchParams = searchParams;
    this.startOffset = startOffset;
    this.#offset = startOffset;
  }

  /** Resolve to results with the matches around `offset`, or the first ones if it is too large. */
  static async loadAround(searchParams, offset) {
    const results = new SearchResults(searchParams, Math.max(0, offset - LEADING_HIT_COUNT));
    await results.loadNextPage(offset - results.startOffset + FIRST_PAGE_SIZE);
    const isPastEnd = results.startOffset > 0 && !results.matches.length;
    return isPastEnd ? SearchResults.loadAround(searchParams, 0) : results;
  }

  get isSortedByDate() {
    return this.searchParams.sort === "date";
  }

  /** Whether no page follows. Less certain results need all matches, to tell them apart. */
  get isExhausted() {
    return this.#hasLastHit || (this.hasLastMatch && this.startOffset > 0);
  }

  /** The loaded matches, followed by the loaded less certain results. */
  get hits() {
    return this.matches.concat(this.lessCertainHits);
  }

  /** The number of matches, loaded or not. It is a lower bound unless `isMatchCountExact`. */
  get matchCount() {
    if (this.hasLastMatch) return this.startOffset + this.matches.length;
    return this.response.total - this.#deletedMatchCount;
  }

  get isMatchCountExact() {
    return this.hasLastMatch || this.response.exact;
  }

  /** Return the loaded hit at `offset` among all hits, or undefined. */
  getHitAt(offset) {
    return this.hits[offset - this.startOffset];
  }

  /** Return the offset of `hit` among all hits, or null if it is not loaded. */
  getOffsetOf(hit) {
    const index = this.hits.findIndex(({ id }) => id === hit.id);
    return index < 0 ? null : this.startOffset + index;
  }

  /** Resolve to up to `count` hits from `offset`. Matches that are not loaded are fetched apart. */
  async fetchRange(offset, count) {
    const index = offset - this.startOffset;
    if (index >= 0 && index + count <= this.hits.length)
      return this.hits.slice(index, index + count);
    const results = new SearchResults(this.searchParams, offset);
    await results.loadHits(count, { matchesOnly: true });
    return results.matches.slice(0, count);
  }

  /** Append the next page, or reject and set `error`. */
  loadNextPage(pageSize = this.response ? PAGE_SIZE : FIRST_PAGE_SIZE) {
    return this.#startLoad(() => this.#fetchPage(pageSize));
  }

  /** Prepend the page before `startOffset`, which must be above 0, or reject and set `error`. */
  loadPreviousPage() {
    return this.#startLoad(() => this.#fetchPreviousPage());
  }

  /** Load pages until the hit `step` (1 or -1) from the loaded `hit` is there, if there is one. */
  async loadAdjacentHit(hit, step) {
    const isAtEdge = () => this.hits.at(step > 0 ? -1 : 0)?.id === hit.id;
    while (step > 0 && isAtEdge() && !this.isExhausted) await this.loadNextPage();
    while (step < 0 && isAtEdge() && this.startOffset > 0) await this.loadPreviousPage();
  }

  /** Call `fetchPage`, unless a page is loading: concurrent calls share one request. */
  #startLoad(fetchPage) {
    this.#pendingLoad ??= fetchPage()
      .catch((error) => {
        this.error = error;
        throw error;
      })
      .finally(() => {
        this.#pendingLoad = null;
        this.dispatchEvent(new Event("change"));
      });
    return this.#pendingLoad;
  }

  /** Load pages until there are `hitCount` hits, or all hits, or all matches if `matchesOnly`. */
  async loadHits(hitCount, { matchesOnly = false } = {}) {
    const isComplete = () => (matchesOnly ? this.hasLastMatch : this.isExhausted);
    while (!this.response || (!isComplete() && this.hits.length < hitCount)) {
      await this.loadNextPage(Math.max(FIRST_PAGE_SIZE, hitCount - this.hits.length));
    }
  }

  /** Compare those of `hits` that predate the library's revision with it. It does not reject. */
  async refreshHits(hits) {
    const revision = libraryStatus?.revision;
    const staleHits = hits.filter((hit) => revisionsByHit.get(hit) !== revision);
    for (const hit of staleHits) revisionsByHit.set(hit, revision);
    await refreshPictures(staleHits).catch(() => {}); // the status poll reports a lost server
  }

  /** Update, replace and remove hits according to the `changes` of a `pictureEvents` event. */
  applyChanges(changes) {
    const keptIds = new Set(); // an edited picture's new version may have been loaded too
    const updateHits = (hits) =>
      applyPictureChanges(hits, changes).filter(({ id }) => !keptIds.has(id) && keptIds.add(id));
    const previousMatchCount = this.matches.length;
    this.matches = updateHits(this.matches);
    this.lessCertainHits = updateHits(this.lessCertainHits);
    this.#deletedMatchCount += previousMatchCount - this.matches.length;
    this.#seenIds = keptIds;
    this.dispatchEvent(new Event("change"));
  }

  /** Return whether `newResults`, a later run of the same search, has matches that this lacks. */
  lacksMatchesOf(newResults) {
    const matchIds = new Set(this.matches.map(({ id }) => id));
    const comparedMatches = newResults.matches.slice(0, this.matches.length);
    return (
      newResults.matchCount > this.matchCount || comparedMatches.some(({ id }) => !matchIds.has(id))
    );
  }

  /** Resolve to the response for the `params` of /api/search. A subclass has another source. */
  requestPage(params) {
    return getJson("search", params);
  }

  async #fetchPage(pageSize) {
    this.error = null;
    const revision = libraryStatus?.revision;
    const isLessCertain = this.hasLastMatch;
    // The ranking without a cut-off repeats the loaded matches, mostly at its start.
    const repeatedCount = Math.max(0, this.#seenIds.size - this.#offset);
    const limit = Math.min(MAX_PAGE_SIZE, pageSize + repeatedCount);
    const params = { ...this.searchParams, limit, offset: this.#offset };
    if (isLessCertain) Object.assign(params, { cutoff: false, sort: "" });

    const page = await this.requestPage(params);
    if (!this.response) this.#startTotal = page.total;
    this.response ??= page;
    const removedCount = page.exact ? this.#lastTotal - page.total : 0;
    this.#lastTotal = page.total;
    if (removedCount > 0 && this.#offset > 0) {
      // Deletions moved later hits to smaller offsets, so this page may have skipped some.
      this.#offset = Math.max(0, this.#offset - removedCount);
      return;
    }
    const lastMatch = !isLessCertain && this.isSortedByDate && this.matches.at(-1);
    // Additions moved earlier matches to these offsets.
    const hits = page.hits.filter((hit) => !lastMatch || !isNewer(hit, lastMatch));
    (isLessCertain ? this.lessCertainHits : this.matches).push(...this.#takeUnseen(hits, revision));
    this.#offset += page.hits.length;
    const isLastPage = page.hits.length < limit || (page.exact && this.#offset >= page.total);
    if (isLessCertain) this.#hasLastHit = isLastPage;
    else this.#recordMatchCounts(page, isLastPage);
  }

  async #fetchPreviousPage() {
    this.error = null;
    const revision = libraryStatus?.revision;
    const offset = Math.max(0, this.startOffset - PAGE_SIZE);
    const limit = this.startOffset - offset;
    const page = await getJson("search", { ...this.searchParams, limit, offset });
    const addedCount = page.exact && this.response.exact ? page.total - this.#startTotal : 0;
    this.#startTotal = page.total;
    if (addedCount > 0) {
      // Additions may have moved the loaded matches to larger offsets, away from this page.
      this.startOffset += addedCount;
      return;
    }
    const [firstMatch] = this.matches;
    const hits = page.hits.filter((hit) => !firstMatch || !isNewer(firstMatch, hit));
    this.matches.unshift(...this.#takeUnseen(hits, revision));
    this.startOffset = offset;
  }

  /** Return those of `hits` that are not loaded, and record them as current at `revision`. */
  #takeUnseen(hits, revision) {
    const unseenHits = [];
    for (const hit of hits) {
      if (this.#seenIds.has(hit.id)) continue;
      this.#seenIds.add(hit.id);
      revisionsByHit.set(hit, revision);
      unseenHits.push(hit);
    }
    return unseenHits;
  }

  #recordMatchCounts({ total, exact, weaker }, isLastPage) {
    Object.assign(this.response, { total, exact, weaker });
    this.#deletedMatchCount = 0;
    if (!isLastPage) return;
    this.hasLastMatch = true;
    this.#hasLastHit = exact && weaker === 0;
    this.#offset = 0;
  }
}

/** Return whether `hit` has a later date than `otherHit`. An undated hit is the oldest. */
function isNewer(hit, otherHit) {
  return (hit.date ?? "") > (otherHit.date ?? "");
}
