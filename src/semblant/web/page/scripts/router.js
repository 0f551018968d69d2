// The router. The page's state is its URL's query string, and only this module changes it.

import { encodeParams } from "./api.js";

const LIST_PARAMS = ["where", "relevant", "irrelevant"];
const SEARCH_PARAMS = ["q", "like", "time", "box", "method", "sort", "unsure", ...LIST_PARAMS];
const VIEW_PARAMS = ["view", "person", "hidden", "operation", "count", "cluster", "similar"];
const DETAIL_PARAMS = ["picture", "file", "position", "moment"];
const ROUTE_PARAMS = [...SEARCH_PARAMS, ...VIEW_PARAMS, ...DETAIL_PARAMS, "keep", "query", "at"];

/** The `history.state` of an entry that opened the detail dialog, so that Back closes it. */
export const DETAIL_OPENED = "opened";

/**
 * Dispatches "change" after each navigation, with `detail.isHistoryTraversal` and
 * `detail.previousState`, and before that "repeat" if the navigation was to the same URL.
 */
export const routeEvents = new EventTarget();

/** The URL's parameters: arrays for LIST_PARAMS, else strings. Each navigation replaces it. */
export let routeState = parseLocation();

function parseLocation() {
  const params = new URLSearchParams(location.search);
  const state = {};
  for (const name of ROUTE_PARAMS) {
    state[name] = LIST_PARAMS.includes(name) ? params.getAll(name) : (params.get(name) ?? "");
  }
  return state;
}

/** Return the entries of `routeState` that /api/search accepts. */
export function getSearchParams() {
  return Object.fromEntries(SEARCH_PARAMS.map((name) => [name, routeState[name]]));
}

/** Return a string that changes when the view must be rendered anew. */
export function getViewKey() {
  return JSON.stringify([...VIEW_PARAMS, ...SEARCH_PARAMS].map((name) => routeState[name]));
}

/** Return whether the URL has no query, in which case the results are the whole library. */
export function isBrowsing() {
  const { q, like, relevant, where } = routeState;
  return !(q.trim() || like || relevant.length || where.length);
}

/** Return the page's URL with only `params`. */
export function buildUrl(params = {}) {
  return `./?${encodeParams(params)}`.replace(/\?$/, "");
}

/** Return the URL of the current search with `overrides`. Other parameters are dropped. */
export function buildSearchUrl(overrides) {
  return buildUrl({ ...getSearchParams(), keep: routeState.keep, ...overrides });
}

/** Return the current URL, including its view and open picture, with `overrides`. */
export function buildCurrentUrl(overrides) {
  return buildUrl({ ...routeState, ...overrides });
}

/**
 * Return the current URL with the detail dialog of `picture`, or without a dialog if it is {}.
 *
 * Its `path` chooses among identical files, and leads to the new version after an edit. Its `time`
 * is the moment of a video. `position` is its index in the results, which a reload needs.
 */
export function buildDetailUrl({ id, path, time }, position) {
  const params = { picture: id, file: path, moment: time, position: position || null };
  return buildCurrentUrl({ ...params, at: null });
}

/** Return the attributes of a link to the detail dialog. See `buildDetailUrl`. */
export function getDetailLinkAttributes(picture, position) {
  return { href: buildDetailUrl(picture, position), "data-history-state": DETAIL_OPENED };
}

/**
 * Navigate to `url` without reloading the page, storing `historyState` as `history.state`.
 * The current history entry is replaced if `replace` is true or the URL is unchanged.
 */
export function navigateTo(url, { replace = false, historyState = null } = {}) {
  const isSameUrl = new URL(url, location).href === location.href;
  if (replace || isSameUrl) history.replaceState(historyState, "", url);
  else history.pushState(historyState, "", url);
  if (isSameUrl) routeEvents.dispatchEvent(new Event("repeat"));
  dispatchRouteChange(false);
}

/** Store the position of the timeline or the map as the URL's `at`, without an event. */
export function replaceViewPosition(at) {
  if (at === routeState.at) return;
  history.replaceState(history.state, "", buildCurrentUrl({ at }));
  routeState = parseLocation();
}

function dispatchRouteChange(isHistoryTraversal) {
  const detail = { isHistoryTraversal, previousState: routeState };
  routeState = parseLocation();
  routeEvents.dispatchEvent(new CustomEvent("change", { detail }));
}

history.scrollRestoration = "manual";
addEventListener("popstate", () => dispatchRouteChange(true));
addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([download], [href^='#'])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigateTo(link.href, { historyState: link.dataset.historyState });
});
