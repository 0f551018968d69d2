// The curation view: outliers, label errors, clusters or a diverse sample of the search's matches.

import { buildApiUrl, getJson } from "./api.js";
import {
  ClusterResults,
  DEFAULT_SAMPLE_SIZE,
  LabelErrorResults,
  OutlierResults,
  SampleResults,
} from "./curation-results.js";
import { createButton, createErrorNotice, createNotice, h, setChildren } from "./dom.js";
import { formatCondition, formatNumber } from "./format.js";
import { Grid } from "./grid.js";
import { createLabelBoxes, formatLabelError } from "./label-errors.js";
import { createProgressBar } from "./progress-bar.js";
import { selectAllMatches } from "./results-header.js";
import { activatePanel } from "./results-view.js";
import {
  buildSearchUrl,
  buildUrl,
  getSearchParams,
  isBrowsing,
  navigateTo,
  routeState,
} from "./router.js";
import { statusEvents } from "./status.js";
import { createTile } from "./tile.js";

const PROGRESS_INTERVAL_MS = 500;
const MAX_RESTORED_HITS = 2000; // for the `position` of a URL

const OPERATIONS = [
  { name: "outliers", label: "Outliers", Results: OutlierResults },
  { name: "labels", label: "Label errors", Results: LabelErrorResults },
  { name: "clusters", label: "Clusters", Results: ClusterResults, countLabel: "Clusters" },
  { name: "diverse", label: "Diverse sample", Results: SampleResults, countLabel: "Pictures" },
];

/** Render the URL's operation in `container`, and load pages on scrolling until `signal` aborts. */
export function renderCurationView(container, signal) {
  const operation = OPERATIONS.find(({ name }) => name === routeState.operation) ?? OPERATIONS[0];
  const { count, cluster } = routeState;
  const results = new operation.Results(getSearchParams(), { count, cluster }, signal);
  const summary = h("div");
  const footer = h("footer.results-footer");
  const refreshTiles = () => results.refreshHits(grid.renderedPictures);
  let isLoading = false;
  const grid = new Grid({
    label: operation.label,
    createTile: (hit) => createCaptionedTile(hit, results),
    signal,
    onRender: (isNearEnd) => {
      refreshTiles();
      if (isNearEnd && !results.isExhausted && !results.error) loadHits(results.hits.length + 1);
    },
  });

  async function loadHits(hitCount) {
    if (isLoading) return;
    isLoading = true;
    const stopProgress = showProgress(footer, signal);
    await results.loadHits(hitCount).catch(() => {}); // `results.error` has the error
    stopProgress();
    isLoading = false;
    if (signal.aborted) return;
    if (results.response && !summary.firstChild) setChildren(summary, createSummary(results));
    renderHits();
    container.dispatchEvent(new Event("resultsrendered"));
  }

  function renderHits() {
    if (isLoading) return;
    const { error, hits } = results;
    if (error) {
      const retryButton = createButton("Try again", () => loadHits(hits.length + 1));
      setChildren(footer, createErrorNotice("This list could not be loaded", error, retryButton));
    } else {
      setChildren(footer, !hits.length && createNotice("check", "Nothing to show"));
    }
    grid.setItems(insertHeadings(hits));
  }

  results.addEventListener("change", renderHits, { signal });
  statusEvents.addEventListener("contentchange", refreshTiles, { signal });
  activatePanel({ results, grid }, signal);
  const parts = [createHeader(operation, results), summary, grid.element, footer];
  setChildren(container, h("div.curation-view", {}, parts));
  loadHits(Math.min(Number(routeState.position) || 0, MAX_RESTORED_HITS) + 1);
}

/** Return `hits`, with each distinct `heading` before its first hit. */
function insertHeadings(hits) {
  let lastHeading = null;
  return hits.flatMap((hit) => {
    if (!hit.heading || hit.heading === lastHeading) return [hit];
    lastHeading = hit.heading;
    return [hit.heading, hit];
  });
}

/** Return the count and the notes of `results`, and a link to each of its clusters, if any. */
function createSummary({ summary, response, clusters, options }) {
  const links = clusters?.map(({ name, picture_ids: ids }) => {
    const isOpen = name === options.cluster;
    const params = { operation: "clusters", count: options.count, cluster: isOpen ? null : name };
    return createChip(`${name}: ${formatNumber(ids.length)}`, params, isOpen);
  });
  const text = [summary, ...response.notes].join(" ");
  return [h("p.muted", {}, text), links && h("div.chips", {}, links)];
}

function createHeader(operation, results) {
  const count = operation.name === "clusters" ? routeState.count : null;
  const plotUrl = buildApiUrl("curation/plot", { ...getSearchParams(), count });
  const plotLink = h("a.secondary-button", { href: plotUrl, download: true }, "Download the plot");
  const selectButton = createButton("Select all", () => selectAllMatches(results), "check");
  const toolbar = h("div.row", {}, selectButton, plotLink);
  const tabs = OPERATIONS.map(({ name, label }) =>
    createChip(label, { operation: name }, name === operation.name),
  );
  return [
    h("header.view-header", {}, h("h1", {}, "Curation"), toolbar),
    h("nav.chips", { "aria-label": "Operations" }, tabs),
    !isBrowsing() && createSearchNote(operation),
    operation.countLabel && createCountForm(operation),
  ];
}

function createChip(text, params, isCurrent) {
  const href = buildSearchUrl({ view: "curation", ...params });
  const attributes = { href, "aria-current": isCurrent && "true" };
  return h(isCurrent ? "a.chip.active" : "a.chip", attributes, text);
}

function createSearchNote(operation) {
  const terms = [routeState.q, ...routeState.where.map(formatCondition)].filter(Boolean);
  const href = buildUrl({ view: "curation", operation: operation.name });
  const text = `Only the matches of ${terms.join(", ") || "the example"}. `;
  return h("p", {}, text, h("a", { href }, "Use all pictures"));
}

function createCountForm({ name, countLabel }) {
  const placeholder = name === "diverse" ? DEFAULT_SAMPLE_SIZE : "automatic";
  const input = h("input", { type: "number", min: 1, value: routeState.count, placeholder });

  function onsubmit(event) {
    event.preventDefault();
    navigateTo(buildSearchUrl({ view: "curation", operation: name, count: input.value }));
  }

  const label = h("label.row", {}, countLabel, input);
  return h("form.row", { onsubmit }, label, h("button.secondary-button", {}, "Apply"));
}

/** Show the server's progress in `element`, until `signal` aborts or the result is called. */
function showProgress(element, signal) {
  const controller = new AbortController();
  const pollingSignal = AbortSignal.any([signal, controller.signal]);

  async function updateBar() {
    const running = await getJson("curation/progress", {}, pollingSignal).catch(() => []);
    if (pollingSignal.aborted) return;
    if (running.length) setChildren(element, createProgressBar(running.at(-1)));
    setTimeout(updateBar, PROGRESS_INTERVAL_MS);
  }

  setChildren(element, createProgressBar({}));
  setTimeout(updateBar, PROGRESS_INTERVAL_MS);
  return () => controller.abort();
}

/** Return the ordinary tile of `hit`, with its caption, or its most probable label error. */
function createCaptionedTile(hit, results) {
  const tile = createTile(hit, () => results);
  const [error] = hit.labelErrors?.values() ?? [];
  const caption = error ? formatLabelError(error) : hit.caption;
  const link = tile.querySelector("a");
  if (error) link.append(createLabelBoxes(error));
  if (caption) {
    tile.querySelector(".badges").prepend(h("span.badge", {}, caption));
    link.ariaLabel = `${link.ariaLabel}; ${caption}`;
  }
  return tile;
}
