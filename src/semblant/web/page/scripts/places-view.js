// The Places view: a tree of countries, regions and towns with their counts, beside a map.

import { getJson } from "./api.js";
import {
  createButton,
  createErrorNotice,
  createIconButton,
  createNotice,
  createSpinner,
  h,
  preserveFocus,
  renderInBatches,
  setChildren,
} from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { buildPlaceTree, listMarkedPlaces } from "./place-tree.js";
import { buildUrl } from "./router.js";
import { libraryStatus, statusEvents } from "./status.js";

const TREE_BATCH_SIZE = 100;
const MIN_REFRESH_INTERVAL_MS = 3000;

const expandedLocations = new Set();

/** Render the library's places in `container`, and follow its changes until `signal` aborts. */
export function renderPlacesView(container, signal) {
  const summary = h("p.muted");
  const tree = h("nav.place-tree", { "aria-label": "Places" });
  const mapElement = h("div.place-map", { role: "region", "aria-label": "Map" });
  let placeMap = null;
  let shownJson = null;
  let isLoading = false;
  let isStale = false;

  function showContent(...children) {
    setChildren(container, h("header.view-header", {}, h("h1", {}, "Places"), summary), children);
  }

  /** Load and render the places. During indexing, calls are throttled. */
  async function refreshPlaces() {
    isStale = isLoading;
    if (isLoading || signal.aborted) return;
    isLoading = true;
    try {
      const [places, { PlaceMap }] = await Promise.all([
        libraryStatus?.pictures ? getJson("places", {}, signal) : [],
        import("./place-map.js"), // no other view needs Leaflet
      ]);
      if (!signal.aborted) showPlaces(places, PlaceMap);
    } catch (error) {
      if (!signal.aborted && !placeMap) showError(error);
    }
    setTimeout(endThrottle, shownJson ? MIN_REFRESH_INTERVAL_MS : 0);
  }

  function endThrottle() {
    isLoading = false;
    if (isStale) refreshPlaces();
  }

  function showError(error) {
    shownJson = null;
    const retryButton = createButton("Try again", refreshPlaces);
    showContent(createErrorNotice("The places could not be loaded", error, retryButton));
  }

  function showPlaces(places, PlaceMap) {
    const json = JSON.stringify(places);
    if (json === shownJson) return;
    shownJson = json;
    if (!places.length && !placeMap) {
      const explanation = "Pictures appear here if they have a GPS position or a place's name.";
      showContent(createNotice("place", "No places yet", h("p", {}, explanation)));
      return;
    }
    const countries = buildPlaceTree(places);
    const markedPlaces = countries.flatMap(listMarkedPlaces);
    const pictureCount = markedPlaces.reduce((sum, place) => sum + place.own_pictures, 0);
    summary.textContent = `${formatCount(pictureCount, "picture")} on the map`;
    const onExpand = (place) => placeMap.fitPlaces(listMarkedPlaces(place));
    preserveFocus(tree, () => setChildren(tree, createPlaceList(countries, onExpand)));
    if (placeMap) {
      placeMap.setPlaces(markedPlaces);
    } else {
      showContent(h("div.places", {}, tree, mapElement));
      placeMap = new PlaceMap(mapElement, markedPlaces, signal);
    }
  }

  for (const eventType of ["contentchange", "reconnect"]) {
    statusEvents.addEventListener(eventType, refreshPlaces, { signal });
  }
  showContent(createSpinner("Loading…"));
  refreshPlaces();
}

/** Return a list of `places`, and a button for the rest if they are many. */
function createPlaceList(places, onExpand) {
  const list = h("ul");
  const createItem = (place) => createPlaceItem(place, onExpand);
  return [list, renderInBatches(list, places, createItem, TREE_BATCH_SIZE)];
}

/** Return the tree item of `place`. `onExpand(place)` is called when the user expands one. */
function createPlaceItem(place, onExpand) {
  const { name, location, condition, pictures, children } = place;
  const childSlot = h("div.tree-children");
  const expandButton = createIconButton(`Places in ${name}`, toggleExpanded, "right", {
    id: `expand-${encodeURIComponent(location)}`,
  });

  function renderChildren() {
    const isExpanded = expandedLocations.has(location);
    expandButton.ariaExpanded = isExpanded;
    setChildren(childSlot, isExpanded && createPlaceList(children, onExpand));
  }

  function toggleExpanded() {
    if (!expandedLocations.delete(location)) {
      expandedLocations.add(location);
      onExpand(place);
    }
    renderChildren();
  }

  renderChildren();
  const link = h(
    "a",
    { href: buildUrl({ where: condition, sort: "date" }) },
    h("span", {}, name),
    h("small", {}, formatNumber(pictures)),
  );
  return h("li", {}, h("div", {}, children.length > 0 && expandButton, link), childSlot);
}
