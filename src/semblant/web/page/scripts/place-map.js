// The map of the Places view: a marker for each place, clustered, that links to its pictures.

import { createBaseMap } from "./base-map.js"; // first, because it defines the global `L`
import "../vendor/leaflet.markercluster/leaflet.markercluster.js";
import { buildPreviewUrl } from "./api.js";
import { h, showToast } from "./dom.js";
import { formatCount, formatNumber } from "./format.js";
import { buildPlacesCondition, formatPlacesName } from "./place-tree.js";
import { buildUrl, replaceViewPosition, routeState } from "./router.js";
import { createRetryingImage } from "./tile.js";

const MARKER_SIZE_PX = 54;
const CLUSTER_RADIUS_PX = 76;
const MAX_ANIMATION_MS = 1000;
const FIT_OPTIONS = { padding: [44, 52], maxZoom: 8 };
const MAX_CONDITION_LENGTH = 8000; // the limit is 10,000, and the user may narrow the search

/** Shows places on a map in `container`, at the URL's position or else so that all are visible. */
export class PlaceMap {
  #map;
  #markers;

  /** `places` are linked by `buildPlaceTree`, and have own pictures. `signal` removes the map. */
  constructor(container, places, signal) {
    const { map, outlinesDrawn } = createBaseMap(container, signal);
    this.#map = map;
    outlinesDrawn.catch((error) => signal.aborted || showToast(error.message));
    const position = routeState.at.split(",").map(Number);
    if (position.length === 3 && position.every(Number.isFinite)) {
      map.setView(position.slice(0, 2), position[2]);
    } else if (places.length) {
      this.fitPlaces(places);
    } else {
      map.fitWorld();
    }
    this.#markers = L.markerClusterGroup({
      maxClusterRadius: CLUSTER_RADIUS_PX,
      showCoverageOnHover: false,
      spiderfyOnMaxZoom: false,
      zoomToBoundsOnClick: false,
      iconCreateFunction: (cluster) => this.#createClusterIcon(cluster),
    }).addTo(map);
    this.setPlaces(places);
    map.on("moveend", () => this.#updateUrl());
    container.addEventListener("click", (event) => {
      const isEndOfDrag = event.detail > 0 && map.dragging.moved();
      if (isEndOfDrag) event.preventDefault();
    });
    signal.addEventListener("abort", () => this.#removeMap());
  }

  /** Replace the markers by those of `places`. */
  setPlaces(places) {
    const markers = places.map((place) => {
      const icon = this.#createIcon([place]);
      return L.marker([place.latitude, place.longitude], { place, icon, keyboard: false });
    });
    this.#markers.clearLayers().addLayers(markers);
  }

  /** Pan and zoom so that all of `places` are visible. */
  fitPlaces(places, options = FIT_OPTIONS) {
    const points = places.map(({ latitude, longitude }) => [latitude, longitude]);
    if (points.length) this.#map.fitBounds(points, options);
  }

  #createClusterIcon(cluster) {
    cluster.options.keyboard = false; // its link takes the focus
    return this.#createIcon(cluster.getAllChildMarkers().map(({ options }) => options.place));
  }

  /** Return an icon whose element, and so its thumbnail, is created only when it is displayed. */
  #createIcon(places) {
    const icon = L.divIcon({
      className: "place-marker",
      iconSize: [MARKER_SIZE_PX, MARKER_SIZE_PX],
    });
    icon.createIcon = (oldElement) => {
      icon.options.html = this.#createMarkerLink(places);
      return L.DivIcon.prototype.createIcon.call(icon, oldElement);
    };
    return icon;
  }

  /** Return a link to the own pictures of `places`, or if those are too many, a zoom button. */
  #createMarkerLink(places) {
    const sortedPlaces = places.toSorted((a, b) => b.own_pictures - a.own_pictures);
    const [largestPlace] = sortedPlaces;
    const pictureCount = places.reduce((sum, place) => sum + place.own_pictures, 0);
    const name = formatPlacesName(places);
    const where = buildPlacesCondition(sortedPlaces);
    const label = { "aria-label": `${name}: ${formatCount(pictureCount, "picture")}` };
    const children = [
      createRetryingImage(buildPreviewUrl({ id: largestPlace.cover_id }), "", ""),
      h("b", {}, formatNumber(pictureCount)),
      h("small", {}, name),
    ];
    if (where.length <= MAX_CONDITION_LENGTH) {
      const href = buildUrl({ where, sort: "date" });
      return h("a.thumbnail", { ...label, href, draggable: "false" }, children);
    }
    const onclick = () => this.fitPlaces(places, { maxZoom: this.#map.getZoom() + 3 });
    return h("button.thumbnail", { ...label, onclick }, children);
  }

  #updateUrl() {
    const { lat, lng } = this.#map.getCenter();
    replaceViewPosition(`${lat.toFixed(3)},${lng.toFixed(3)},${this.#map.getZoom()}`);
  }

  /** Leaflet's animations fail if their map is removed, so wait until any has ended. */
  #removeMap() {
    this.#map.off("moveend");
    setTimeout(() => this.#map.remove(), MAX_ANIMATION_MS);
  }
}
