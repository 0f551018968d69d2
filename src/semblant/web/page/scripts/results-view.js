// The default view: the results of a search, or without one, all pictures by date.

import { albumEvents } from "./albums-api.js";
import { encodeParams } from "./api.js";
import { createSpinner, h, preserveFocus, setChildren } from "./dom.js";
import { createExampleCard } from "./example-search.js";
import { MonthIndex } from "./month-index.js";
import { pictureEvents } from "./picture-changes.js";
import { createFilterChips, listFilters } from "./query-chips.js";
import { createEmptyLibraryNotice, createSearchErrorNotice } from "./results-notices.js";
import { ResultsPanel } from "./results-panel.js";
import { getSearchParams, isBrowsing, routeEvents, routeState } from "./router.js";
import { SearchResults } from "./search-results.js";
import { removeMissingMarksFromRoute } from "./selection.js";
import { libraryStatus, statusError, statusEvents } from "./status.js";

const MAX_CACHED_SEARCHES = 8;
const SPINNER_DELAY_MS = 150;
const STALE_RETRY_DELAY_MS = 500;
const MAX_RESTORED_HITS = 20_000; // for the `position` of a URL

const resultsCache = new Map(); // recent searches by query string, for Back and Forward
statusEvents.addEventListener("contentchange", () => resultsCache.clear());

/** The ResultsPanel on display, or another view's { results, grid }, or null. */
export let activePanel = null;

/** Make another view's `panel` the `activePanel`, until `signal` aborts. */
export function activatePanel(panel, signal) {
  activePanel = panel;
  signal.addEventListener("abort", () => (activePanel = null));
}

pictureEvents.addEventListener("change", ({ detail }) => activePanel?.results.applyChanges(detail));

/**
 * Run the URL's search and render it in `container`, until `signal` aborts.
 *
 * If `isHistoryTraversal`, cached hits and their scroll position are reused. Each time results
 * are rendered, `container` dispatches "resultsrendered".
 */
export function renderResultsView(container, signal, isHistoryTraversal) {
  const searchParams = getSearchParams();
  if (isBrowsing()) searchParams.sort ||= "date";
  const hasTimeline = searchParams.sort === "date";
  const cacheKey = String(encodeParams(searchParams));
  const exampleCard = routeState.like && createExampleCard();
  const refreshButton = h(
    "button.primary-button.refresh-button",
    { hidden: true, onclick: () => runSearch() },
    "Show new results",
  );
  // A search that starts from a tile or the dialog moves the focus to its first result.
  let shouldFocusGrid = Boolean(document.activeElement?.closest(".tile, #detail"));
  let searchController = new AbortController();
  let isSearching = false;
  let isStale = false; // the library changed after the search started
  let hasFailed = false;
  let offlineKey = getOfflineKey();

  /**
   * Load the results as far as the user has come, or around the timeline's `position`, and render
   * them in place of any others. `cachedResults` are rendered as they are.
   */
  async function runSearch({ cachedResults, position } = {}) {
    searchController.abort();
    searchController = new AbortController();
    const searchSignal = searchController.signal;
    isStale = false;
    hasFailed = false;
    isSearching = true;
    refreshButton.hidden = true;
    if (!activePanel) container.ariaBusy = "true";
    const spinnerTimer = setTimeout(() => {
      if (searchSignal.aborted || activePanel) return;
      setChildren(container, exampleCard, createSpinner("Searching…"));
    }, SPINNER_DELAY_MS);
    try {
      if (statusError && !libraryStatus) throw statusError;
      if (libraryStatus?.pictures) {
        const { results, targetOffset } =
          hasTimeline && !cachedResults
            ? await loadTimelineResults(searchParams, position, searchSignal)
            : await loadLeadingResults(cachedResults ?? new SearchResults(searchParams));
        if (!searchSignal.aborted) showResults(results, targetOffset);
      } else {
        showNotice(createEmptyLibraryNotice());
      }
    } catch (error) {
      if (error.status === 404) await removeMissingMarksFromRoute(searchSignal);
      if (searchSignal.aborted) return;
      hasFailed = true;
      const chips = h("div.chips", {}, createFilterChips(listFilters()));
      const notice = createSearchErrorNotice(error, () => runSearch());
      showNotice(exampleCard, chips, notice);
    } finally {
      clearTimeout(spinnerTimer);
      if (!searchSignal.aborted) finishSearch();
    }
  }

  function showResults(results, targetOffset) {
    cacheResults(cacheKey, results);
    preserveFocus(container, () => {
      if (activePanel) {
        activePanel.showResults(results);
        return;
      }
      activePanel = new ResultsPanel(hasTimeline && ((position) => runSearch({ position })));
      setChildren(container, exampleCard, refreshButton, activePanel.elements);
      activePanel.showResults(results);
      scrollTo(0, results.scrollPosition);
      activePanel.grid.renderVisibleCells();
    });
    activePanel.timeline?.showResults(results, targetOffset);
    if (shouldFocusGrid && !routeState.picture) activePanel.grid.focusFirstVisible();
    shouldFocusGrid = false;
    container.dispatchEvent(new Event("resultsrendered"));
  }

  function showNotice(...children) {
    closePanel();
    setChildren(container, children);
  }

  function finishSearch() {
    container.ariaBusy = null;
    setTimeout(() => {
      isSearching = false;
      if (isStale && !signal.aborted) handleContentChange();
    }, STALE_RETRY_DELAY_MS);
  }

  /** Update the tiles in place. New matches wait for a click if they would move what is in use. */
  async function handleContentChange() {
    isStale = true;
    if (isSearching) return; // `finishSearch` calls this function again
    const previousOfflineKey = offlineKey;
    offlineKey = getOfflineKey();
    const panel = activePanel;
    isSearching = true;
    isStale = false;
    await panel?.results.refreshHits(panel.grid.renderedPictures);
    if (signal.aborted) return;
    const canMoveTiles = !panel?.results.matches.length || (isBrowsing() && !isInUse(container));
    if (canMoveTiles || offlineKey !== previousOfflineKey) {
      runSearch();
      return;
    }
    if (refreshButton.hidden) {
      const newResults = new SearchResults(searchParams, panel.results.startOffset);
      await newResults.loadNextPage().catch(() => {});
      refreshButton.hidden =
        Boolean(newResults.response) && !panel.results.lacksMatchesOf(newResults);
    }
    if (!signal.aborted) finishSearch();
  }

  function retryAfterFailure() {
    if (hasFailed) runSearch();
    else if (activePanel?.results.error) activePanel.retryLoading();
  }

  statusEvents.addEventListener("contentchange", handleContentChange, { signal });
  statusEvents.addEventListener("reconnect", retryAfterFailure, { signal });
  albumEvents.addEventListener("change", () => runSearch(), { signal });
  routeEvents.addEventListener("repeat", retryAfterFailure, { signal });
  signal.addEventListener("abort", () => {
    if (activePanel) activePanel.results.scrollPosition = scrollY;
    closePanel();
    searchController.abort();
  });
  runSearch({ cachedResults: isHistoryTraversal ? resultsCache.get(cacheKey) : null });
}

function closePanel() {
  activePanel?.disconnect();
  activePanel = null;
}

/** Load `results` up to the rendered tiles and the URL's open picture. Resolve to { results }. */
async function loadLeadingResults(results) {
  const lastRenderedHit = activePanel?.grid.renderedPictures.at(-1);
  const renderedCount = lastRenderedHit ? activePanel.results.hits.indexOf(lastRenderedHit) + 1 : 0;
  const position = Math.min(Number(routeState.position) || 0, MAX_RESTORED_HITS);
  await results.loadHits(Math.max(renderedCount, position - results.startOffset + 1));
  return { results };
}

/**
 * Resolve to the `results` of a search by date around a `targetOffset`. That is the offset of the
 * MonthIndex `position` if it is given, or else of the open picture or the current position.
 */
async function loadTimelineResults(searchParams, position, signal) {
  const targetPosition = position ?? activePanel?.timeline.position ?? routeState.at;
  let monthIndex = activePanel?.results.monthIndex;
  if (monthIndex?.revision !== libraryStatus.revision) monthIndex = null;
  let targetOffset = 0;
  if (routeState.picture && routeState.position) {
    targetOffset = Math.max(0, parseInt(routeState.position) || 0);
  } else if (targetPosition) {
    monthIndex ??= await MonthIndex.load(searchParams, signal);
    targetOffset = monthIndex.getOffset(targetPosition);
  }
  const results = await SearchResults.loadAround(searchParams, targetOffset);
  results.monthIndex = monthIndex;
  return { results, targetOffset };
}

/** Return a string that changes when a directory goes offline or returns. */
function getOfflineKey() {
  return String(
    libraryStatus?.folders.filter(({ offline }) => offline).map(({ path }) => path) ?? "",
  );
}

/** Store `results` as the most recent entry, and evict the least recent if the cache is full. */
function cacheResults(cacheKey, results) {
  resultsCache.delete(cacheKey);
  resultsCache.set(cacheKey, results);
  if (resultsCache.size > MAX_CACHED_SEARCHES) {
    const [oldestKey] = resultsCache.keys();
    resultsCache.delete(oldestKey);
  }
}

/** Return whether the user has scrolled, opened a picture, focused a control or hovered a tile. */
function isInUse(container) {
  return (
    scrollY > 0 ||
    Boolean(routeState.picture) ||
    container.matches(":focus-within:not(:focus)") ||
    container.matches(":has(.tile:hover)")
  );
}
