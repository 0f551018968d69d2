// A justified, virtualized grid. Only the rows near the viewport are in the document, so that
// long results stay fast.

import { getElement, h, hasModifierKey } from "./dom.js";

const GAP_PX = 4;
const HEADING_HEIGHT_PX = 52;
const OVERSCAN_PX = 900; // rendered above and below the viewport
const OVERSCAN_DELAY_MS = 150; // after new content, so that the visible thumbnails load first
const MIN_ROW_HEIGHT_PX = 115; // of the target height
const MAX_ROW_HEIGHT_PX = 240;
const MAX_ROW_STRETCH = 1.5; // of the target height, before a forced row break
const ROW_ASPECT_RATIO = 5.4;
const MIN_COLUMN_COUNT = 3; // of equal tiles
const MIN_COLUMN_WIDTH_PX = 150;
const MIN_TILE_ASPECT_RATIO = 0.45;
const MAX_TILE_ASPECT_RATIO = 3.2;

/** A grid of picture tiles and full-width headings, navigable with the arrow keys. */
export class Grid {
  #cells = []; // { picture } or { heading }, plus left, top, width and height after layout
  #elementsByCell = new Map(); // the cells that are in the document
  #activeCell = null; // the only cell in the tab order
  #width = 0;
  #hasItemsBefore = false;
  #overscanTimer = null; // while it runs, only the viewport is rendered
  #options;

  /**
   * @param {string} options.label The accessible name.
   * @param {function} options.createTile Returns the element for a picture. It must contain a link.
   * @param {function} options.onRender Called after each render, with whether the end is close, and
   *   whether the start is.
   * @param {function} [options.createHeading] Returns the content for a heading's text.
   * @param {function} [options.getRowHeight] Returns the target height for the grid's width.
   * @param {AbortSignal} options.signal Removes the grid's scroll and resize listeners.
   */
  constructor(options) {
    const { label, signal } = options;
    this.#options = { getRowHeight: getDefaultRowHeight, createHeading, ...options };
    const onkeydown = (event) => this.#handleKeyDown(event);
    this.element = h("div.grid", { role: "list", "aria-label": label, onkeydown });
    const resizeObserver = new ResizeObserver(() => {
      if (this.element.clientWidth !== this.#width)
        requestAnimationFrame(() => this.#updateLayout(this.#getViewportAnchors()));
    });
    resizeObserver.observe(this.element);
    signal.addEventListener("abort", () => resizeObserver.disconnect());
    addEventListener("scroll", () => this.renderVisibleCells(), { passive: true, signal });
    addEventListener("resize", () => this.renderVisibleCells(), { signal });
  }

  /** The pictures in and near the viewport, in order. */
  get renderedPictures() {
    return this.#getCellsInViewport(OVERSCAN_PX).flatMap((cell) => cell.picture ?? []);
  }

  /** The first picture that is mostly below the page's header, or undefined. */
  get topPicture() {
    const minY = getHeaderHeight() - this.element.getBoundingClientRect().top;
    const cells = this.#getCellsInViewport(MAX_ROW_HEIGHT_PX);
    return cells.find(({ picture, top, height }) => picture && top + height / 2 > minY)?.picture;
  }

  /**
   * Show `items`: the distinct texts of headings, and pictures with `id`, `width` and `height`.
   * The scroll position, the focus and the tile of each unchanged object are kept.
   * `hasItemsBefore` says that a later call may prepend items.
   */
  setItems(items, { hasItemsBefore = false } = {}) {
    const anchors = this.#getViewportAnchors();
    // Otherwise prepending would rearrange the rows that the user is looking at.
    if (this.#hasItemsBefore && this.#cells.length) this.#cells[0].startsRow = true;
    this.#hasItemsBefore = hasItemsBefore;
    const hadFocus = this.element.contains(document.activeElement);
    const previousCell = this.#activeCell;
    const previousIndex = this.#cells.indexOf(previousCell);
    const cellsByItem = new Map(this.#cells.map((cell) => [cell.picture ?? cell.heading, cell]));
    const createCell = (item) => (typeof item === "string" ? { heading: item } : { picture: item });
    this.#cells = items.map((item) => cellsByItem.get(item) ?? createCell(item));
    if (!this.#cells.some((cell) => this.#elementsByCell.has(cell))) this.#deferOverscan();
    this.#setActiveCell(
      this.#findCell(previousCell?.picture.id) ??
        this.#cells.find((cell, index) => cell.picture && index >= previousIndex) ??
        this.#cells.findLast((cell) => cell.picture),
    );
    this.#updateLayout(anchors);
    if (hadFocus && !this.element.contains(document.activeElement)) {
      this.#getLink(this.#activeCell)?.focus({ preventScroll: true });
    }
  }

  #deferOverscan() {
    clearTimeout(this.#overscanTimer);
    this.#overscanTimer = setTimeout(() => {
      this.#overscanTimer = null;
      this.renderVisibleCells();
    }, OVERSCAN_DELAY_MS);
  }

  /** Focus the first tile in the viewport, or else of the grid. Return whether there is one. */
  focusFirstVisible() {
    const isTile = (cell) => cell.picture;
    const cell = this.#getCellsInViewport(0).find(isTile) ?? this.#cells.find(isTile);
    if (cell) this.#focusCell(cell);
    return Boolean(cell);
  }

  /** Focus the tile of `pictureId` and scroll it into view, if the grid has one. */
  focusPicture(pictureId) {
    const cell = this.#findCell(pictureId);
    if (cell) this.#focusCell(cell);
  }

  /** Scroll the row of `pictureId`, with any heading above it, to the top of the viewport. */
  scrollToPicture(pictureId) {
    const cell = this.#findCell(pictureId);
    if (!cell) return;
    const previousCell = this.#cells[this.#cells.indexOf(cell) - 1];
    const top = previousCell?.heading ? previousCell.top : cell.top - GAP_PX;
    scrollBy(0, this.element.getBoundingClientRect().top + top - getHeaderHeight());
    this.renderVisibleCells();
  }

  #findCell(pictureId) {
    return this.#cells.find(({ picture }) => picture && picture.id === pictureId);
  }

  /** Add the cells near the viewport to the document, and remove the others. */
  renderVisibleCells() {
    if (!this.#width || !this.element.isConnected) return;
    const { top, bottom } = this.element.getBoundingClientRect();
    const visibleCells = this.#getVisibleCells(-top);
    const visibleSet = new Set(visibleCells);
    for (const [cell, element] of this.#elementsByCell) {
      if (visibleSet.has(cell)) continue;
      this.#elementsByCell.delete(cell);
      element.remove();
    }
    let previousElement = null;
    for (const cell of visibleCells) {
      if (!this.#elementsByCell.has(cell)) {
        const element = this.#createCellElement(cell);
        positionCell(element, cell);
        const isInViewport = top + cell.top < innerHeight && top + cell.top + cell.height > 0;
        if (isInViewport) queueMicrotask(() => loadImageEagerly(element));
        this.#elementsByCell.set(cell, element);
        if (previousElement) previousElement.after(element);
        else this.element.prepend(element);
      }
      previousElement = this.#elementsByCell.get(cell);
    }
    if (this.#overscanTimer) return; // loading a page would also delay the thumbnails
    this.#options.onRender(bottom < innerHeight + 2 * OVERSCAN_PX, top > -2 * OVERSCAN_PX);
  }

  /** Lay the cells out, and scroll so that the pictures of `anchors` stay where they were. */
  #updateLayout(anchors) {
    this.#width = this.element.clientWidth;
    if (!this.#width) return;
    const initialScrollY = scrollY;
    const rowHeight = this.#options.getRowHeight(this.#width);
    this.element.style.height = `${layOutCells(this.#cells, this.#width, rowHeight)}px`;
    for (const [cell, element] of this.#elementsByCell) positionCell(element, cell);
    // The median ignores a picture that has itself moved far.
    const shifts = this.#cells
      .filter(({ picture }) => anchors.has(picture?.id))
      .map(({ picture, top }) => top - anchors.get(picture.id))
      .sort((a, b) => a - b);
    const medianShift = shifts[shifts.length >> 1];
    if (medianShift) scrollTo(0, initialScrollY + medianShift);
    this.renderVisibleCells();
  }

  /** Return the top of each picture in the viewport by its id. At the list's top there are none. */
  #getViewportAnchors() {
    const cells = scrollY > 0 || this.#hasItemsBefore ? this.#getCellsInViewport(0) : [];
    return new Map(cells.filter((cell) => cell.picture).map((cell) => [cell.picture.id, cell.top]));
  }

  /** Return the cells whose top is at most `marginPx` outside the viewport, in order. */
  #getCellsInViewport(marginPx) {
    const viewportTop = -this.element.getBoundingClientRect().top;
    const startIndex = this.#countCellsAbove(viewportTop - marginPx);
    return this.#cells.slice(
      startIndex,
      this.#countCellsAbove(viewportTop + innerHeight + marginPx),
    );
  }

  /** Return the cells near the viewport, in order, and the active cell, which must keep focus. */
  #getVisibleCells(viewportTop) {
    // A row whose top is above the viewport may reach into it.
    const cells = this.#getCellsInViewport(this.#overscanTimer ? MAX_ROW_HEIGHT_PX : OVERSCAN_PX);
    if (this.#activeCell && !cells.includes(this.#activeCell)) {
      if (this.#activeCell.top < viewportTop) cells.unshift(this.#activeCell);
      else cells.push(this.#activeCell);
    }
    return cells;
  }

  /** Return the number of cells whose top is less than `y`, by binary search. */
  #countCellsAbove(y) {
    let low = 0;
    let high = this.#cells.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#cells[middle].top < y) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  #createCellElement(cell) {
    if (cell.heading) {
      return h("div.heading", { role: "listitem" }, this.#options.createHeading(cell.heading));
    }
    const tile = this.#options.createTile(cell.picture);
    tile.querySelector("a").tabIndex = cell === this.#activeCell ? 0 : -1;
    tile.addEventListener("focusin", () => this.#setActiveCell(cell));
    return tile;
  }

  /** Return the link in the tile of `cell`, or undefined if the cell is not rendered. */
  #getLink(cell) {
    return this.#elementsByCell.get(cell)?.querySelector("a");
  }

  #setActiveCell(cell) {
    this.#getLink(this.#activeCell)?.setAttribute("tabindex", -1);
    this.#getLink(cell)?.setAttribute("tabindex", 0);
    this.#activeCell = cell;
  }

  #focusCell(cell) {
    this.#setActiveCell(cell);
    this.renderVisibleCells();
    const link = this.#getLink(cell);
    link?.focus({ preventScroll: true });
    link?.scrollIntoView({ block: "nearest" });
  }

  /** Move the focus for the arrow keys, Home and End. */
  #handleKeyDown(event) {
    const activeCell = this.#activeCell;
    const cells = this.#cells.filter((cell) => cell.picture);
    const activeIndex = cells.indexOf(activeCell);
    const getCenterX = (cell) => cell.left + cell.width / 2;
    const getDistanceX = (cell) => Math.abs(getCenterX(cell) - getCenterX(activeCell));

    function findNearestInRow(cellInRow) {
      const row = cells.filter(({ top }) => top === cellInRow?.top);
      return row.sort((a, b) => getDistanceX(a) - getDistanceX(b))[0];
    }

    const findTargetCell = {
      ArrowLeft: () => cells[activeIndex - 1],
      ArrowRight: () => cells[activeIndex + 1],
      ArrowUp: () => findNearestInRow(cells.findLast(({ top }) => top < activeCell.top)),
      ArrowDown: () => findNearestInRow(cells.find(({ top }) => top > activeCell.top)),
      Home: () => cells[0],
      End: () => cells.at(-1),
    }[event.key];
    if (!findTargetCell || hasModifierKey(event)) return;
    event.preventDefault();
    this.#focusCell(findTargetCell() ?? activeCell);
  }
}

/** Return a `getRowHeight` for equal tiles of `aspectRatio` that fill each row. */
export function createUniformRowHeight(aspectRatio) {
  return (gridWidth) => {
    const columnCount = Math.max(MIN_COLUMN_COUNT, Math.floor(gridWidth / MIN_COLUMN_WIDTH_PX));
    return (gridWidth - GAP_PX * (columnCount - 1)) / columnCount / aspectRatio;
  };
}

function createHeading(text) {
  return h("h2", {}, text);
}

/** Request the lazy image of `element` before the next frame, unless a jump has removed it. */
function loadImageEagerly(element) {
  if (element.isConnected) element.querySelector("img")?.setAttribute("loading", "eager");
}

function getHeaderHeight() {
  return getElement("header").offsetHeight;
}

function getDefaultRowHeight(gridWidth) {
  return Math.max(MIN_ROW_HEIGHT_PX, Math.min(gridWidth / ROW_ASPECT_RATIO, MAX_ROW_HEIGHT_PX));
}

/** Set left, top, width and height on each of `cells`, and return the total height in pixels. */
function layOutCells(cells, gridWidth, targetHeight) {
  let top = 0;
  let row = [];
  let previousRow = []; // empty after a heading
  let rowAspectRatio = 0; // the sum over the row's tiles

  /** Return the height at which `tileCount` tiles fill the width of the grid. */
  function getJustifiedHeight(tileCount, aspectRatioSum) {
    return (gridWidth - GAP_PX * (tileCount - 1)) / aspectRatioSum;
  }

  function finishRow(height) {
    let left = 0;
    for (const cell of row) {
      Object.assign(cell, { left, top, height, width: height * getTileAspectRatio(cell.picture) });
      left += cell.width + GAP_PX;
    }
    if (row.length) top = top + height + GAP_PX;
    previousRow = row;
    row = [];
    rowAspectRatio = 0;
  }

  function finishPartialRow() {
    finishRow(Math.min(targetHeight, getJustifiedHeight(row.length, rowAspectRatio)));
  }

  /** Stretch the row to the full width, together with the previous one if it is too short. */
  function finishFullRow() {
    const isTooShort =
      getJustifiedHeight(row.length, rowAspectRatio) > MAX_ROW_STRETCH * targetHeight;
    if (isTooShort && !previousRow.length) {
      finishPartialRow();
      return;
    }
    if (isTooShort) {
      top = previousRow[0].top;
      row.unshift(...previousRow);
      for (const { picture } of previousRow) rowAspectRatio += getTileAspectRatio(picture);
    }
    finishRow(getJustifiedHeight(row.length, rowAspectRatio));
  }

  for (const cell of cells) {
    if (cell.startsRow && row.length) finishFullRow();
    if (cell.heading) {
      finishPartialRow();
      previousRow = [];
      Object.assign(cell, { left: 0, top, width: gridWidth, height: HEADING_HEIGHT_PX });
      top += HEADING_HEIGHT_PX;
      continue;
    }
    // A row ends where the ratio between its height and `targetHeight` is closest to 1.
    const aspectRatio = getTileAspectRatio(cell.picture);
    const heightWithoutCell = getJustifiedHeight(row.length, rowAspectRatio);
    const heightWithCell = getJustifiedHeight(row.length + 1, rowAspectRatio + aspectRatio);
    if (row.length && heightWithoutCell / targetHeight < targetHeight / heightWithCell) {
      finishRow(heightWithoutCell);
    }
    row.push(cell);
    rowAspectRatio += aspectRatio;
  }
  finishPartialRow();
  return top;
}

function getTileAspectRatio({ width, height }) {
  return Math.max(MIN_TILE_ASPECT_RATIO, Math.min(width / height, MAX_TILE_ASPECT_RATIO));
}

function positionCell(element, cell) {
  for (const property of ["left", "top", "width", "height"]) {
    element.style[property] = `${cell[property]}px`;
  }
}
