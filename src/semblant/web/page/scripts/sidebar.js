// The sidebar: links to the views, the concept tree, and the indexing status.

import { findAlbumCondition } from "./albums-api.js";
import { getJson } from "./api.js";
import {
  createButton,
  createIcon,
  createIconButton,
  getElement,
  h,
  setChildren,
  showToast,
} from "./dom.js";
import { formatCount, formatNumber, quoteLabel } from "./format.js";
import { createProgressBar } from "./progress-bar.js";
import { buildSearchUrl, buildUrl, routeEvents, routeState } from "./router.js";
import { indexingState, libraryStatus, statusError, statusEvents } from "./status.js";

const VIEWS = [
  { view: "", label: "Pictures", iconName: "picture" },
  { view: "albums", label: "Albums", iconName: "album" },
  { view: "people", label: "People", iconName: "person" },
  { view: "places", label: "Places", iconName: "place" },
  { view: "duplicates", label: "Duplicates", iconName: "copy" },
  { view: "curation", label: "Curation", iconName: "check" },
  { view: "sparql", label: "SPARQL", iconName: "code" },
  { view: "library", label: "Library", iconName: "folder" },
];
const INITIAL_CONCEPT_COUNT = 16;
const MIN_TREE_REFRESH_INTERVAL_MS = 1500;
const TREE_REFRESH_INTERVAL_FACTOR = 20; // times the duration of the last refresh

const menuButton = getElement("menu"); // on narrow screens, it opens the sidebar
const sidebar = getElement("sidebar");
const conceptTree = getElement("concepts");
const viewLinks = VIEWS.map(({ label, iconName }) => h("a", {}, createIcon(iconName), label));
setChildren(getElement("view-links"), viewLinks);

const expandedConcepts = new Set();
let showsAllConcepts = false;
let isTreeThrottled = false;
let isTreeStale = false;

/** Render the sidebar and subscribe it to changes. Call once, after the first status request. */
export function initSidebar() {
  routeEvents.addEventListener("change", syncSidebarWithRoute);
  statusEvents.addEventListener("change", renderActivity);
  statusEvents.addEventListener("contentchange", refreshConceptTree);
  statusEvents.addEventListener("reconnect", refreshConceptTree);
  initMenu();
  syncSidebarWithRoute();
  renderActivity();
  refreshConceptTree().then(() => {
    if (routeState.where.length) syncSidebarWithRoute();
  });
}

/** Let the menu button toggle the sidebar, and Escape or a click outside close it. */
function initMenu() {
  const isMenuOpen = () => menuButton.ariaExpanded === "true";
  menuButton.addEventListener("click", () => {
    menuButton.ariaExpanded = !isMenuOpen();
  });
  sidebar.addEventListener("transitionend", (event) => {
    if (event.target === sidebar && isMenuOpen()) sidebar.focus();
  });
  addEventListener("click", ({ target }) => {
    // A target that its own click handler removed may have been in the sidebar.
    if (target.isConnected && !target.closest("#menu, #sidebar")) menuButton.ariaExpanded = false;
  });
  sidebar.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    menuButton.ariaExpanded = false;
    menuButton.focus();
  });
}

/** Update the links' targets and current state from the URL, and close the menu. */
function syncSidebarWithRoute() {
  const currentView = findAlbumCondition() ? "albums" : routeState.view;
  for (const [index, { view }] of VIEWS.entries()) {
    // Switching views keeps the search. The link to the results clears it if they are shown.
    viewLinks[index].href = view || routeState.view ? buildSearchUrl({ view }) : buildUrl();
    if (view === "albums") viewLinks[index].href = buildUrl({ view }); // the user leaves an album
    viewLinks[index].ariaCurrent = view === currentView ? "page" : null;
  }
  for (const link of conceptTree.querySelectorAll("a")) {
    const { condition } = link.dataset;
    link.href = buildSearchUrl({ where: condition });
    link.ariaCurrent = !routeState.view && routeState.where.includes(condition) ? "true" : null;
  }
  menuButton.ariaExpanded = false;
}

/** Return tree items for the children of `parentConcept`, or for the roots if it is undefined. */
async function loadConceptItems(parentConcept) {
  const concepts = await getJson("concepts", { under: parentConcept });
  return Promise.all(concepts.map(createConceptItem));
}

/** Return a concept's tree item, with its children loaded if it is in `expandedConcepts`. */
async function createConceptItem({ label, concept, pictures, has_kinds: hasChildren }) {
  const childList = h("ul");
  const expandButton = createIconButton(`Kinds of ${label}`, toggleExpanded, "right");
  expandButton.ariaExpanded = false;

  async function expandItem() {
    expandedConcepts.add(concept);
    expandButton.ariaExpanded = true;
    const items = await loadConceptItems(concept);
    if (!expandedConcepts.has(concept)) return; // collapsed during the request
    setChildren(childList, items.length ? items : h("li.muted", {}, "No narrower kind"));
  }

  function collapseItem() {
    expandedConcepts.delete(concept);
    expandButton.ariaExpanded = false;
    setChildren(childList);
  }

  function toggleExpanded() {
    if (expandedConcepts.has(concept)) collapseItem();
    else expandItem().catch((error) => showToast(error.message));
  }

  if (expandedConcepts.has(concept)) await expandItem();
  const condition = quoteLabel(label);
  const link = h(
    "a",
    { href: buildSearchUrl({ where: condition }), "data-condition": condition },
    h("span", {}, label),
    h("small", {}, formatNumber(pictures)),
  );
  return h("li", {}, h("div", {}, hasChildren && expandButton, link), childList);
}

/** Reload the concept tree. Calls are throttled, and deferred while it has the keyboard focus. */
async function refreshConceptTree() {
  if (isTreeThrottled) {
    isTreeStale = true;
    return;
  }
  isTreeThrottled = true;
  isTreeStale = false;
  const startTime = performance.now();
  const items = libraryStatus?.pictures ? await loadConceptItems().catch(() => []) : [];
  if (conceptTree.matches(":has(:focus-visible)")) isTreeStale = true;
  else renderConceptTree(items);

  const intervalMs = TREE_REFRESH_INTERVAL_FACTOR * (performance.now() - startTime);
  setTimeout(endTreeThrottle, Math.max(MIN_TREE_REFRESH_INTERVAL_MS, intervalMs));
}

function endTreeThrottle() {
  isTreeThrottled = false;
  if (isTreeStale) refreshConceptTree();
}

function renderConceptTree(items) {
  if (!items.length) {
    setChildren(conceptTree);
    return;
  }
  const list = h("ul", {}, showsAllConcepts ? items : items.slice(0, INITIAL_CONCEPT_COUNT));
  const showAllButton = createButton("Show all", () => {
    showsAllConcepts = true;
    setChildren(list, items);
    showAllButton.remove();
    items[INITIAL_CONCEPT_COUNT].querySelector("a").focus();
  });
  const isTruncated = list.children.length < items.length;
  setChildren(conceptTree, h("h2", {}, "Concepts"), list, isTruncated && showAllButton);
}

/** Render the indexing progress, the picture count and any warnings. */
function renderActivity() {
  setChildren(
    getElement("activity"),
    indexingState.running && !statusError && createProgressBar(),
    h("small", {}, formatCount(libraryStatus?.pictures ?? 0, "picture")),
    getWarnings().map((text) => h("small.warning", {}, createIcon("alert"), text)),
  );
  menuButton.classList.toggle("busy", Boolean(indexingState.running));
}

function getWarnings() {
  const offlineCount = libraryStatus?.folders.filter(({ offline }) => offline).length;
  const skippedCount = libraryStatus?.skipped.length;
  const warnings = [];
  if (statusError) {
    warnings.push(statusError.status ? "The library cannot be read" : "Semblant does not answer");
  }
  if (indexingState.error) warnings.push("Indexing stopped");
  if (offlineCount) warnings.push(`${formatCount(offlineCount, "folder")} offline`);
  if (skippedCount) warnings.push(`${formatCount(skippedCount, "file")} skipped`);
  return warnings;
}
