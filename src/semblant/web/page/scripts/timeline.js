// The timeline of results that are sorted by date: it keeps the grid, the scrubber and the URL's
// `at` parameter at the same position.
//
// The grid holds one run of consecutive matches, which grows at both ends as the user scrolls, and
// a jump replaces it. A million pictures would exceed the height that a browser can scroll.

import { hasModifierKey, isTyping } from "./dom.js";
import { getHitMonth, MonthIndex } from "./month-index.js";
import { replaceViewPosition, routeEvents, routeState } from "./router.js";
import { Scrubber } from "./scrubber.js";
import { libraryStatus, statusEvents } from "./status.js";

const MIN_HITS_AFTER_TARGET = 40; // to fill the viewport after a jump within the loaded matches
const URL_DEBOUNCE_MS = 200; // browsers limit the rate of history updates

export class Timeline {
  #grid;
  #loadPosition;
  #signal;
  #results = null;
  #offset = 0; // of the match at the top of the viewport, or of the last jump's target
  #topPicture = null; // when `#offset` was set
  #pendingSeek = null; // { offset, shouldFocus } while its matches load
  #urlTimer;

  /**
   * @param {Grid} grid Shows the matches.
   * @param {function} loadPosition Replaces the results by those around a MonthIndex position.
   * @param {AbortSignal} signal Removes the listeners.
   */
  constructor(grid, loadPosition, signal) {
    this.#grid = grid;
    this.#loadPosition = loadPosition;
    this.#signal = signal;
    this.scrubber = new Scrubber((offset) => this.#seekOffset(offset), signal);
    addEventListener("scroll", () => this.#followScroll(), { passive: true, signal });
    addEventListener("keydown", (event) => this.#handleKeyDown(event), { capture: true, signal });
    routeEvents.addEventListener("change", (event) => this.#followRoute(event), { signal });
    statusEvents.addEventListener("reconnect", () => this.#showMonths(), { signal });
    signal.addEventListener("abort", () => clearTimeout(this.#urlTimer));
  }

  /** The current MonthIndex position, or null until the months are known. */
  get position() {
    const offset = this.#pendingSeek?.offset ?? this.#offset;
    return this.#results.monthIndex?.getPosition(offset) ?? null;
  }

  /** Follow `results`, which the grid has just rendered, and scroll to `targetOffset` if needed. */
  showResults(results, targetOffset) {
    const seek = this.#pendingSeek;
    const isTopPictureKept = results.hits.some(({ id }) => id === this.#topPicture?.id);
    this.#pendingSeek = null;
    this.#results = results;
    if (targetOffset != null && (seek || !isTopPictureKept)) {
      this.#scrollToOffset(targetOffset, seek?.shouldFocus);
    } else {
      this.#topPicture = null;
      this.#followScroll();
    }
    this.#showMonths();
  }

  async #showMonths() {
    const results = this.#results;
    // After a failure the timeline works without its scrubber, until the server reconnects.
    results.monthIndex ??= await MonthIndex.load(results.searchParams, this.#signal).catch(
      () => {},
    );
    if (results.monthIndex && results === this.#results)
      this.scrubber.setMonths(results.monthIndex);
  }

  /** Show the match at `offset` at the top of the viewport, and load it first if necessary. */
  #seekOffset(offset, shouldFocus = false) {
    const { startOffset, matches, hasLastMatch, monthIndex } = this.#results;
    if (offset === this.#pendingSeek?.offset) return;
    const endOffset = startOffset + matches.length - (hasLastMatch ? 0 : MIN_HITS_AFTER_TARGET);
    const isLoaded = offset >= startOffset && offset < endOffset;
    const isOutdated = monthIndex && monthIndex.revision !== libraryStatus.revision;
    if (isLoaded && !isOutdated && !this.#pendingSeek) {
      this.#scrollToOffset(offset, shouldFocus);
    } else if (monthIndex) {
      this.#pendingSeek = { offset, shouldFocus };
      this.#loadPosition(monthIndex.getPosition(offset));
    }
  }

  #scrollToOffset(offset, shouldFocus) {
    const hit = this.#results.getHitAt(offset) ?? this.#results.matches.at(-1);
    if (offset === 0) scrollTo(0, 0);
    else this.#grid.scrollToPicture(hit?.id);
    if (shouldFocus) this.#grid.focusPicture(hit?.id);
    this.#setOffset(offset);
  }

  /** Take the offset from the viewport, once that has left the row of the last jump. */
  #followScroll() {
    const picture = this.#grid.topPicture;
    if (this.#pendingSeek || !picture || picture === this.#topPicture) return;
    this.#setOffset(this.#findOffset(picture));
  }

  /** Return the offset of `hit` in the MonthIndex, even if the library has changed since. */
  #findOffset(hit) {
    const { matches, startOffset, monthIndex } = this.#results;
    const month = getHitMonth(hit);
    const entry = monthIndex?.months.find((each) => each.month === month);
    const index = matches.indexOf(hit);
    if (!entry || index < 0) return this.#results.getOffsetOf(hit);
    const firstIndex = matches.findIndex((each) => getHitMonth(each) === month);
    const unloadedCount = firstIndex === 0 ? Math.max(0, startOffset - entry.offset) : 0;
    return entry.offset + Math.min(entry.count - 1, unloadedCount + index - firstIndex);
  }

  #setOffset(offset) {
    this.#offset = offset;
    this.#topPicture = this.#grid.topPicture;
    this.scrubber.setOffset(offset);
    clearTimeout(this.#urlTimer);
    this.#urlTimer = setTimeout(() => this.#updateUrl(), URL_DEBOUNCE_MS);
  }

  #updateUrl() {
    if (this.position !== null && !routeState.picture) replaceViewPosition(this.position);
  }

  /** Go to the position of a link to the same search, such as "Pictures" in the sidebar. */
  #followRoute({ detail: { previousState } }) {
    if (routeState.picture || previousState.picture) {
      this.#updateUrl();
    } else if (routeState.at !== previousState.at) {
      this.#seekOffset(this.#results.monthIndex?.getOffset(routeState.at) ?? 0);
    }
  }

  /** Let Home and End reach the first and the last match, if that is not loaded. */
  #handleKeyDown(event) {
    const { startOffset, hasLastMatch, monthIndex } = this.#results;
    const isForControl = isTyping(event) || event.target.closest("dialog, .scrubber");
    if (!monthIndex || isForControl || hasModifierKey(event)) return;
    const shouldFocus = this.#grid.element.contains(event.target);
    if (event.key === "Home" && startOffset > 0) this.#seekOffset(0, shouldFocus);
    else if (event.key === "End" && !hasLastMatch) {
      this.#seekOffset(monthIndex.pictureCount - 1, shouldFocus);
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
