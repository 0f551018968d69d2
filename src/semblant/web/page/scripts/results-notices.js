// What the results view shows in place of matches: an empty library, no match, or an error.

import { getJson } from "./api.js";
import {
  createButton,
  createErrorNotice,
  createLinkButton,
  createNotice,
  h,
  setChildren,
} from "./dom.js";
import { buildUrlWithoutExample } from "./example-search.js";
import { formatCount, quoteLabel } from "./format.js";
import { createLiveProgressBar } from "./progress-bar.js";
import { buildTextSearchUrl } from "./results-header.js";
import { buildSearchUrl, buildUrl, getSearchParams, routeState } from "./router.js";
import { indexingState, libraryStatus, sendCommand } from "./status.js";

const MAX_PROBED_FILTERS = 6;

/**
 * Return the notice for `results` without a match. It then finds those of `filters`, from
 * `listFilters`, without which there would be matches, and offers to drop them.
 */
export function createNoMatchNotice({ response, isExhausted }, filters) {
  const explanation = h(
    "p",
    {},
    response.weaker > 0 ? "No picture fits this well enough." : "No picture meets this condition.",
  );
  const dropLinks = h("div.row");
  const nameSearchLink = response.text && createNameSearchLink(response.text);
  const notice = createNotice("search", "Nothing matches", explanation, dropLinks, nameSearchLink);
  notice.classList.toggle("compact", !isExhausted);
  findBlockingFilters(filters).then((blockingFilters) => {
    if (!blockingFilters.length) return;
    const labels = blockingFilters.map(({ label }) => `“${label}”`);
    const list = new Intl.ListFormat("en", { type: "disjunction" }).format(labels);
    explanation.textContent = `There are pictures without the filter ${list}.`;
    setChildren(dropLinks, blockingFilters.map(createDropLink));
  });
  return notice;
}

/** Resolve to the required `filters` whose removal gives matches, each with that `matchCount`. */
async function findBlockingFilters(filters) {
  const requiredFilters = filters.filter(({ isRequired }) => isRequired);
  const probes = requiredFilters.slice(0, MAX_PROBED_FILTERS).map(async (filter) => {
    const params = { ...getSearchParams(), ...filter.paramsWithout, limit: 1 };
    const response = await getJson("search", params).catch(() => null);
    return { ...filter, matchCount: response?.total };
  });
  return (await Promise.all(probes)).filter(({ matchCount }) => matchCount > 0);
}

function createDropLink({ label, paramsWithout, matchCount }) {
  const text = `Drop “${label}” (${formatCount(matchCount, "picture")})`;
  return h("a.primary-button", { href: buildSearchUrl(paramsWithout) }, text);
}

function createNameSearchLink(text) {
  const q = `name contains ${quoteLabel(text)} or folder contains ${quoteLabel(text)}`;
  return createLinkButton("Search file and folder names", buildSearchUrl({ q }));
}

/** Return a notice for a failed search, with the actions that suit `error.status`. */
export function createSearchErrorNotice(error, onRetry) {
  const isClientError = error.status < 500; // false after a network failure, which has no status
  const isBadRequest = error.status === 400;
  const isConditionError = isBadRequest && error.message.includes("▶"); // marks the position
  const actions = [];
  if (!isClientError) actions.push(createButton("Try again", onRetry));
  if (isBadRequest && routeState.method) {
    actions.push(createLinkButton("Use the default method", buildSearchUrl({ method: "" })));
  }
  if (isConditionError && routeState.q) {
    actions.push(createLinkButton("Search as words", buildTextSearchUrl()));
  }
  if (error.status === 404 && routeState.like) {
    actions.push(createLinkButton("Remove the example", buildUrlWithoutExample()));
  }
  if (isClientError) actions.push(createLinkButton("Back to the library", buildUrl()));
  const title = isBadRequest ? "That search needs a change" : "The search failed";
  return createErrorNotice(title, error, actions);
}

/** Return the notice for a library without pictures: progress, a failure, or how to add some. */
export function createEmptyLibraryNotice() {
  if (indexingState.error) {
    const retryButton = createButton("Try again", () => sendCommand("POST", "index"));
    return createErrorNotice("Indexing stopped", { message: indexingState.error }, retryButton);
  }
  if (indexingState.running) {
    const explanation = h("p", {}, "Your pictures appear here as they are indexed.");
    return createNotice("picture", "Getting ready", explanation, createLiveProgressBar());
  }
  const directory = libraryStatus?.folders[0]?.path;
  const advice = directory
    ? "Add pictures to this folder, and they appear here:"
    : "Start Semblant with the folder that holds them:";
  return createNotice(
    "folder",
    "No pictures yet",
    h("p", {}, advice),
    h("pre", {}, directory ?? "semblant serve ~/Pictures"),
    libraryStatus?.skipped.length > 0 &&
      createLinkButton("See the files that were skipped", buildUrl({ view: "library" })),
  );
}
