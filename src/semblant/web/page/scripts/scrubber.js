// The timeline's scrubber: a vertical slider over the months, with the years as its labels.

import { h, hasModifierKey, setChildren } from "./dom.js";
import { formatMonthHeading } from "./month-index.js";

const EQUAL_TRACK_SHARE = 0.45; // divided equally among the months, so that sparse ones stay usable
const MIN_LABEL_DISTANCE_PX = 20;
const MIN_TICK_DISTANCE_PX = 7;
const MONTH_START_SNAP_PX = 20; // covers a year's label
const DRAG_DEBOUNCE_MS = 120;
const ACTIVE_DURATION_MS = 1500;

/** A slider whose value is an offset in the matches of a MonthIndex. */
export class Scrubber {
  #monthIndex = null;
  #offset = 0;
  #isDragging = false;
  #dragTimer;
  #activeTimer;
  #onSeek;
  #scale = h("div.scrubber-scale", { "aria-hidden": "true" });
  #handle = h("div.scrubber-handle", {}, h("span"));
  #preview = h("div.scrubber-preview", {}, h("span"));

  /** `onSeek(offset)` is called when the user chooses an offset. `signal` removes the listeners. */
  constructor(onSeek, signal) {
    this.#onSeek = onSeek;
    const attributes = {
      role: "slider",
      tabindex: 0,
      hidden: true,
      "aria-label": "Date",
      "aria-orientation": "vertical",
      "aria-valuemin": 0,
      onkeydown: (event) => this.#handleKeyDown(event),
      onpointerdown: (event) => this.#startDrag(event),
      onpointermove: (event) => this.#handlePointerMove(event),
      onlostpointercapture: (event) => this.#endDrag(event),
    };
    this.element = h("div.scrubber", attributes, this.#scale, this.#preview, this.#handle);
    addEventListener("resize", () => this.#renderScale(), { signal });
    addEventListener("scroll", () => this.#markActive(), { passive: true, signal });
    signal.addEventListener("abort", () => clearTimeout(this.#dragTimer));
  }

  /** Show the months of `monthIndex`. The scrubber is hidden if there are none. */
  setMonths(monthIndex) {
    this.#monthIndex = monthIndex;
    this.element.hidden = !monthIndex.pictureCount;
    this.element.ariaValueMax = monthIndex.months.length - 1;
    this.#renderScale();
    this.#moveHandle(this.#offset);
  }

  /** Move the handle to `offset`, unless the user is dragging it. */
  setOffset(offset) {
    if (!this.#isDragging) this.#moveHandle(offset);
  }

  #moveHandle(offset) {
    this.#offset = offset;
    if (this.element.hidden) return;
    const entry = this.#monthIndex.findMonth(offset);
    this.element.ariaValueNow = this.#monthIndex.months.indexOf(entry);
    this.element.ariaValueText = formatMonthHeading(entry.month);
    this.#positionMarker(this.#handle, offset);
  }

  #positionMarker(marker, offset) {
    marker.style.top = `${100 * this.#getFraction(offset)}%`;
    marker.firstChild.textContent = formatMonthHeading(this.#monthIndex.findMonth(offset).month);
  }

  /** Return the distance of `offset` from the top of the track, from 0 to 1. */
  #getFraction(offset) {
    const { months, pictureCount } = this.#monthIndex;
    const entry = this.#monthIndex.findMonth(offset);
    const monthsBefore = months.indexOf(entry) + (offset - entry.offset) / entry.count;
    const equalPart = (EQUAL_TRACK_SHARE * monthsBefore) / months.length;
    return Math.min(1, equalPart + ((1 - EQUAL_TRACK_SHARE) * offset) / pictureCount);
  }

  /** Return the offset under the pointer of `event`. Near a month's start, it is that start. */
  #getPointerOffset(event) {
    const { top, height } = this.element.getBoundingClientRect();
    const getY = (offset) => top + height * this.#getFraction(offset);
    const { months } = this.#monthIndex;
    const entry = months.findLast(({ offset }) => getY(offset) <= event.clientY) ?? months[0];
    const startY = getY(entry.offset);
    if (event.clientY - startY < MONTH_START_SNAP_PX) return entry.offset;
    const fraction = (event.clientY - startY) / (getY(entry.offset + entry.count) - startY);
    return entry.offset + Math.min(entry.count - 1, Math.floor(fraction * entry.count));
  }

  /** Label the newest month of each year and mark the others, as far as there is room. */
  #renderScale() {
    if (this.element.hidden) return;
    const trackHeight = this.element.clientHeight;
    const marks = [];
    let labelledYear = null;
    let lastLabelY = -Infinity;
    let lastTickY = -Infinity;
    for (const { month, offset } of this.#monthIndex.months) {
      const y = trackHeight * this.#getFraction(offset);
      const year = getYear(month);
      const hasLabel = year && year !== labelledYear && y - lastLabelY >= MIN_LABEL_DISTANCE_PX;
      if (!hasLabel && y - lastTickY < MIN_TICK_DISTANCE_PX) continue;
      const mark = hasLabel ? h("span", {}, String(year)) : h("i");
      mark.style.top = `${y}px`;
      marks.push(mark);
      lastTickY = y;
      if (hasLabel) {
        labelledYear = year;
        lastLabelY = y;
      }
    }
    setChildren(this.#scale, marks);
  }

  /** Show the handle's label for a moment. On a phone, the handle itself is otherwise hidden. */
  #markActive() {
    this.element.classList.add("active");
    clearTimeout(this.#activeTimer);
    const removeClass = () => this.element.classList.remove("active");
    this.#activeTimer = setTimeout(removeClass, ACTIVE_DURATION_MS);
  }

  #startDrag(event) {
    if (event.button !== 0) return;
    this.#isDragging = true;
    this.element.classList.add("dragging");
    this.element.setPointerCapture(event.pointerId);
    this.#handlePointerMove(event);
  }

  #handlePointerMove(event) {
    const offset = this.#getPointerOffset(event);
    this.#positionMarker(this.#preview, offset);
    if (!this.#isDragging) return;
    this.#moveHandle(offset);
    clearTimeout(this.#dragTimer);
    this.#dragTimer = setTimeout(() => this.#onSeek(offset), DRAG_DEBOUNCE_MS);
  }

  /** `event` also bubbles from the handle, when a touch passes from that to the track. */
  #endDrag(event) {
    if (event.target !== this.element) return;
    this.#isDragging = false;
    this.element.classList.remove("dragging");
    clearTimeout(this.#dragTimer);
    this.#onSeek(this.#offset);
  }

  /** Step by a month with the arrow keys, and by a year with Page Up and Page Down. */
  #handleKeyDown(event) {
    const { months } = this.#monthIndex;
    const entry = this.#monthIndex.findMonth(this.#offset);
    const isOtherYear = ({ month }) => getYear(month) !== getYear(entry.month);
    const newerMonths = months.filter(({ offset }) => offset < this.#offset);
    const olderMonths = months.filter(({ offset }) => offset > this.#offset);
    const newerYear = getYear(newerMonths.at(-1)?.month);
    const targetsByKey = {
      ArrowUp: newerMonths.at(-1),
      ArrowDown: olderMonths[0],
      PageUp: newerMonths.find(({ month }) => getYear(month) === newerYear),
      PageDown: olderMonths.find(isOtherYear),
      Home: months[0],
      End: months.at(-1),
    };
    if (!(event.key in targetsByKey) || hasModifierKey(event)) return;
    event.preventDefault();
    const target = targetsByKey[event.key];
    if (!target) return;
    this.#moveHandle(target.offset);
    this.#onSeek(target.offset);
  }
}

/** Return the year of `month` as a number, or null if it is undated. */
function getYear(month) {
  return parseInt(month) || null;
}
