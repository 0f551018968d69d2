// A Leaflet map of the world, drawn from the packaged outlines. It requests no tiles.

import "../vendor/leaflet/leaflet.js";
import { sendRequest } from "./api.js";
import { h } from "./dom.js";

const MAX_ZOOM = 12;
const MIN_REGION_BORDER_ZOOM = 4;
const MAX_COUNTRY_LABEL_ZOOM = 7;
const LABEL_ZOOM_OFFSET = 1; // Natural Earth's levels are for denser labels
const WORLD_BOUNDS = [
  [-85, -220],
  [85, 220],
];

/** Return a map in `container`, and a promise that resolves when its outlines are drawn. */
export function createBaseMap(container, signal) {
  const map = L.map(container, {
    maxZoom: MAX_ZOOM,
    zoomSnap: 0.25,
    maxBounds: WORLD_BOUNDS,
    renderer: L.svg({ padding: 0.5 }),
  });
  map.attributionControl.setPrefix("Natural Earth, GeoNames, Leaflet");
  return {
    map,
    outlinesDrawn: fetchOutlines(signal).then((outlines) => drawOutlines(map, outlines)),
  };
}

/** Resolve to the data that scripts/map_outlines.py writes. */
async function fetchOutlines(signal) {
  const response = await sendRequest("map/outlines.json.gz", { signal });
  const stream = response.body.pipeThrough(new DecompressionStream("gzip"));
  const outlines = await new Response(stream).json();
  signal.throwIfAborted();
  return outlines;
}

function drawOutlines(map, outlines) {
  const decodeLines = (lines) => lines.map((deltas) => decodeLine(deltas, outlines.unitsPerDegree));
  const getOptions = (className) => ({ className, interactive: false });
  L.polygon(decodeLines(outlines.land), getOptions("land")).addTo(map);
  L.polygon(decodeLines(outlines.lakes), getOptions("lake")).addTo(map);
  L.polyline(decodeLines(outlines.countryBorders), getOptions("country-border")).addTo(map);
  const regionBorders = L.polyline(
    decodeLines(outlines.regionBorders),
    getOptions("region-border"),
  );
  const labels = outlines.countryLabels.map(([name, latitude, longitude, minZoom]) => {
    const icon = L.divIcon({ className: "country-label", html: h("span", {}, name) });
    const options = { icon, interactive: false, keyboard: false, pane: "shadowPane" };
    return {
      minZoom: minZoom + LABEL_ZOOM_OFFSET,
      marker: L.marker([latitude, longitude], options),
    };
  });

  function toggleLayer(layer, isVisible) {
    if (isVisible) layer.addTo(map);
    else layer.remove();
  }

  function updateDetail() {
    const zoom = map.getZoom();
    toggleLayer(regionBorders, zoom >= MIN_REGION_BORDER_ZOOM);
    for (const { minZoom, marker } of labels) {
      toggleLayer(marker, zoom >= minZoom && zoom <= MAX_COUNTRY_LABEL_ZOOM);
    }
  }

  map.on("zoomend", updateDetail);
  updateDetail();
}

/** Return the [latitude, longitude] pairs of a line whose vertices are stored as differences. */
function decodeLine(deltas, unitsPerDegree) {
  const vertices = [];
  let latitude = 0;
  let longitude = 0;
  for (let index = 0; index < deltas.length; index += 2) {
    latitude += deltas[index];
    longitude += deltas[index + 1];
    vertices.push([latitude / unitsPerDegree, longitude / unitsPerDegree]);
  }
  return vertices;
}
