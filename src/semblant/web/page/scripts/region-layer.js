// The original's pixels for the visible part of a zoomed picture, as a pyramid of large regions.

import { buildRegionUrl } from "./api.js";
import { h } from "./dom.js";

const LARGE_PREVIEW_SIDE_PX = 1600;
const REGION_SIDE_PX = 4096; // large, because the server decodes the whole file for each region
const UPDATE_DELAY_MS = 120; // no region is requested during a gesture

/** Covers a picture's frame with `element`, which holds only the regions that are in view. */
export class RegionLayer {
  element = h("div.region-layer");
  #picture;
  #viewport;
  #imagesByUrl = new Map();
  #visibleUrls = new Set();
  #updateTimer;

  /** `viewport` is the element that clips the frame. `signal` cancels all loading. */
  constructor(picture, viewport, signal) {
    this.#picture = picture;
    this.#viewport = viewport;
    signal.addEventListener("abort", () => {
      clearTimeout(this.#updateTimer);
      this.#showRegions([]);
    });
  }

  /** Load the regions in view once zooming and panning pause. Without `isZoomed`, drop them all. */
  scheduleUpdate(isZoomed) {
    clearTimeout(this.#updateTimer);
    const updateRegions = () => this.#showRegions(isZoomed ? this.#listVisibleRegions() : []);
    this.#updateTimer = setTimeout(updateRegions, UPDATE_DELAY_MS);
  }

  /** Return `{ box, size }` for each region in view, at the coarsest level that looks sharp. */
  #listVisibleRegions() {
    const { width, height } = this.#picture;
    const frame = this.element.getBoundingClientRect();
    const viewport = this.#viewport.getBoundingClientRect();
    const scale = width / frame.width; // the original's pixels for each CSS pixel
    const reduction = Math.max(1, scale / devicePixelRatio);
    if (!frame.width || Math.max(width, height) / reduction <= LARGE_PREVIEW_SIDE_PX) return [];
    const levelFactor = 2 ** Math.floor(Math.log2(reduction));
    const listSpans = (start, end, length) =>
      listGridSpans(start * scale, end * scale, length, REGION_SIDE_PX * levelFactor);
    const columns = listSpans(viewport.left - frame.left, viewport.right - frame.left, width);
    const rows = listSpans(viewport.top - frame.top, viewport.bottom - frame.top, height);
    return rows.flatMap(([top, bottom]) =>
      columns.map(([left, right]) => ({
        box: [left, top, right, bottom],
        size: Math.ceil(Math.max(right - left, bottom - top) / levelFactor),
      })),
    );
  }

  #showRegions(regions) {
    this.#visibleUrls.clear();
    for (const { box, size } of regions) {
      const url = buildRegionUrl(this.#picture, box, size);
      this.#visibleUrls.add(url);
      if (!this.#imagesByUrl.has(url)) this.#addImage(url, box);
    }
    this.#removeUnusedImages();
  }

  #addImage(url, [left, top, right, bottom]) {
    const { width, height } = this.#picture;
    const image = h("img", {
      src: url,
      alt: "",
      onload: () => this.#removeUnusedImages(),
      onerror: () => this.#removeImage(url), // the next update requests it again
    });
    Object.assign(image.style, {
      left: `${(100 * left) / width}%`,
      top: `${(100 * top) / height}%`,
      width: `${(100 * (right - left)) / width}%`,
      height: `${(100 * (bottom - top)) / height}%`,
    });
    this.#imagesByUrl.set(url, image);
    this.element.append(image);
  }

  /** Remove the images that are not in view. A loaded one stays until its successors have loaded. */
  #removeUnusedImages() {
    const isLoading = [...this.#visibleUrls].some(
      (url) => this.#imagesByUrl.get(url)?.complete === false,
    );
    for (const [url, image] of this.#imagesByUrl) {
      if (!this.#visibleUrls.has(url) && !(isLoading && image.complete)) this.#removeImage(url);
    }
  }

  #removeImage(url) {
    const image = this.#imagesByUrl.get(url);
    this.#imagesByUrl.delete(url);
    image?.removeAttribute("src"); // cancels its request
    image?.remove();
  }
}

/** Return the cells [start, end] of a grid over 0 to `length` that overlap `start` to `end`. */
function listGridSpans(start, end, length, cellLength) {
  const spans = [];
  for (let cellStart = 0; cellStart < Math.min(end, length); cellStart += cellLength) {
    const cellEnd = Math.min(cellStart + cellLength, length);
    if (cellEnd > start) spans.push([cellStart, cellEnd]);
  }
  return spans;
}
