// The rendering of a search's results: their header, grid and footer.

import { createAlbumHeader, createEmptyAlbumNotice } from "./album-header.js";
import {
  createButton,
  createErrorNotice,
  createIconButton,
  createSpinner,
  h,
  setChildren,
} from "./dom.js";
import { Grid } from "./grid.js";
import { formatMonthHeading, getHitMonth } from "./month-index.js";
import { createConceptChips, createFilterChips, listFilters } from "./query-chips.js";
import { selectRange } from "./range-selection.js";
import { createSearchNotes, createToolbar, formatResultCount } from "./results-header.js";
import { createNoMatchNotice } from "./results-notices.js";
import { isBrowsing } from "./router.js";
import { indexingState } from "./status.js";
import { createTile } from "./tile.js";
import { Timeline } from "./timeline.js";

const LESS_CERTAIN_HEADING = "Less certain results";

/** Renders a SearchResults as a header, a grid and a footer, which are in `elements`. */
export class ResultsPanel {
  results = null;
  timeline = null;
  #controller = new AbortController();
  #title = h("h1", { "aria-live": "polite" });
  #header = h("div.results-header");
  #footer = h("footer.results-footer");
  #render = () => this.#renderHits();

  /** With `loadPosition`, as for a Timeline, the panel has a `timeline`. */
  constructor(loadPosition) {
    this.grid = new Grid({
      label: "Pictures",
      createTile: (hit) => createTile(hit, () => this.results),
      createHeading: (text) => this.#createHeading(text),
      onRender: (isNearEnd, isNearStart) => {
        this.results.refreshHits(this.grid.renderedPictures);
        this.#loadAdjacentPage(isNearEnd, isNearStart);
      },
      signal: this.#controller.signal,
    });
    if (loadPosition)
      this.timeline = new Timeline(this.grid, loadPosition, this.#controller.signal);
    this.elements = [
      this.#header,
      this.grid.element,
      this.timeline?.scrubber.element,
      this.#footer,
    ];
  }

  /** Render `results`, which must have a first page, and keep the scroll position. */
  showResults(results) {
    this.results?.removeEventListener("change", this.#render);
    this.results = results;
    results.addEventListener("change", this.#render, { signal: this.#controller.signal });
    const filters = listFilters(results.response);
    const chips = h(
      "div.chips",
      { role: "group", "aria-label": "Narrow the results" },
      createFilterChips(filters),
      !isBrowsing() && createConceptChips(results.response),
    );
    setChildren(
      this.#header,
      createAlbumHeader(),
      h("header.view-header", {}, this.#title, createToolbar(results)),
      chips,
      createSearchNotes(results.response),
      !results.matches.length && (createEmptyAlbumNotice() ?? createNoMatchNotice(results, filters)),
    );
    this.#renderHits();
  }

  /** Load the page before or after the loaded ones, if needed. The footer shows any error. */
  async #loadAdjacentPage(isNearEnd, isNearStart) {
    const { results } = this;
    if (results.error) return;
    if (isNearStart && results.startOffset > 0) await results.loadPreviousPage().catch(() => {});
    else if (isNearEnd && !results.isExhausted) await results.loadNextPage().catch(() => {});
  }

  /** Clear the error of a page request, and load whichever page the viewport needs. */
  retryLoading() {
    this.results.error = null;
    this.#renderHits();
  }

  /** Remove the panel's listeners. */
  disconnect() {
    this.#controller.abort();
  }

  #renderHits() {
    const { matches, lessCertainHits, startOffset } = this.results;
    const hasItemsBefore = startOffset > 0;
    const matchItems = this.timeline ? insertMonthHeadings(matches, hasItemsBefore) : matches;
    const heading = lessCertainHits.length ? [LESS_CERTAIN_HEADING] : [];
    this.#title.textContent = formatResultCount(this.results);
    setChildren(this.#footer, this.#createFooterContent());
    this.grid.setItems(matchItems.concat(heading, lessCertainHits), { hasItemsBefore });
  }

  /** Return the content of a heading. `text` is LESS_CERTAIN_HEADING, or a month. */
  #createHeading(text) {
    if (text === LESS_CERTAIN_HEADING) return h("h2", {}, text);
    const title = formatMonthHeading(text);
    const selectMonth = () => {
      const { results } = this;
      const loadedHits = results.matches.filter((hit) => getHitMonth(hit) === text);
      const isCutOff = loadedHits.at(-1) === results.matches.at(-1) && !results.hasLastMatch;
      const entry = isCutOff && results.monthIndex?.months.find(({ month }) => month === text);
      selectRange(results, results.getOffsetOf(loadedHits[0]), entry?.count ?? loadedHits.length);
    };
    const selectButton = createIconButton(`Select ${title}`, selectMonth, "check", {
      tabindex: -1,
    });
    return [h("h2", {}, title), selectButton];
  }

  #createFooterContent() {
    const { error, isExhausted, hits, response } = this.results;
    if (error) {
      const retryButton = createButton("Try again", () => this.retryLoading());
      return createErrorNotice("The rest could not be loaded", error, retryButton);
    }
    if (!isExhausted) return createSpinner("Loading…");
    const mayGrow = response.pending || indexingState.running;
    return hits.length > 0 && h("p.muted", {}, mayGrow ? "That is all, so far." : "That is all.");
  }
}

/** Return `hits`, with each month before its first hit. `hasHitsBefore` omits the first month. */
function insertMonthHeadings(hits, hasHitsBefore) {
  return hits.flatMap((hit, index) => {
    const month = getHitMonth(hit);
    const startsMonth = index > 0 ? month !== getHitMonth(hits[index - 1]) : !hasHitsBefore;
    return startsMonth ? [month, hit] : [hit];
  });
}
