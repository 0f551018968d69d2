// Bounding boxes on pictures: positioning them, and letting the user drag a new one.
// A box is [left, top, right, bottom].

import { h } from "./dom.js";

const MIN_DRAG_SIZE_PX = 12; // in screen pixels
const CLICK_SUPPRESSION_MS = 50;

/**
 * Position `element` over a box in a picture of the given `width` and `height`, and return it.
 * The element's containing block must have the picture's aspect ratio.
 */
export function positionBox(element, [left, top, right, bottom], { width, height }) {
  const insets = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  element.style.inset = insets.map((fraction) => `${100 * fraction}%`).join(" ");
  return element;
}

/**
 * Let the user drag a box on the element `frame`, which `picture` fills as by `object-fit: cover`.
 *
 * `onBoxDrawn` receives the box as "left,top,right,bottom", in the picture's pixels. Escape cancels
 * a drag. Touch input can drag only if `frame` has the style `touch-action: none`. A drag starts
 * only if `canStart(event)` is true, and one narrower than `minSizePx` is a click.
 */
export function enableBoxDragging(frame, picture, onBoxDrawn, options = {}) {
  const { minSizePx = MIN_DRAG_SIZE_PX, canStart = () => true } = options;
  frame.addEventListener("dragstart", (event) => event.preventDefault());
  frame.addEventListener("pointerdown", (startEvent) => {
    const isPrimaryButton = startEvent.button === 0 && startEvent.isPrimary;
    if (!isPrimaryButton || startEvent.target.closest("button") || !canStart(startEvent)) return;
    const bounds = frame.getBoundingClientRect();
    const outline = h("div.box.dragging");
    const dragController = new AbortController();
    const listenerOptions = { signal: dragController.signal, capture: true };
    let screenBox = null;

    function updateDrag(event) {
      screenBox = getDraggedBox(startEvent, event, bounds, minSizePx);
      if (screenBox) frame.append(positionBox(outline, screenBox, bounds));
      else outline.remove();
    }

    function endDrag(event) {
      event.preventDefault();
      dragController.abort();
      outline.remove();
    }

    function cancelOnEscape(event) {
      if (event.key === "Escape") endDrag(event);
    }

    function completeDrag(event) {
      endDrag(event);
      if (!screenBox) return;
      suppressNextClick(); // it would open the picture
      onBoxDrawn(convertToPicturePixels(screenBox, bounds, picture).join());
    }

    // A second finger starts a pinch.
    addEventListener("pointerdown", endDrag, listenerOptions);
    addEventListener("pointermove", updateDrag, listenerOptions);
    addEventListener("pointercancel", endDrag, listenerOptions);
    addEventListener("keydown", cancelOnEscape, listenerOptions);
    addEventListener("pointerup", completeDrag, listenerOptions);
  });
}

/** Return the box between two pointer events, relative to `bounds`, or null if it is too small. */
function getDraggedBox(startEvent, endEvent, bounds, minSizePx) {
  const events = [startEvent, endEvent];
  const clamp = (value, max) => Math.max(0, Math.min(value, max));
  const xs = events.map(({ clientX }) => clamp(clientX - bounds.x, bounds.width));
  const ys = events.map(({ clientY }) => clamp(clientY - bounds.y, bounds.height));
  const [left, right] = xs.sort((a, b) => a - b);
  const [top, bottom] = ys.sort((a, b) => a - b);
  if (Math.min(right - left, bottom - top) < minSizePx) return null;
  return [left, top, right, bottom];
}

/** Prevent the default action of the click that the browser fires at the end of a drag. */
function suppressNextClick() {
  const options = { capture: true, once: true, signal: AbortSignal.timeout(CLICK_SUPPRESSION_MS) };
  addEventListener("click", (event) => event.preventDefault(), options);
}

/** Convert `screenBox` to the pixels of a picture that covers `bounds`, rounding outward. */
function convertToPicturePixels([left, top, right, bottom], bounds, { width, height }) {
  const scale = Math.max(bounds.width / width, bounds.height / height);
  const convertX = (x) => (x - bounds.width / 2) / scale + width / 2;
  const convertY = (y) => (y - bounds.height / 2) / scale + height / 2;
  return [
    Math.max(0, Math.floor(convertX(left))),
    Math.max(0, Math.floor(convertY(top))),
    Math.min(width, Math.ceil(convertX(right))),
    Math.min(height, Math.ceil(convertY(bottom))),
  ];
}
