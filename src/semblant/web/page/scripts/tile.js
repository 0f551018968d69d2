// A tile of the results grid: one picture and its buttons.

import { buildPreviewUrl } from "./api.js";
import { enableBoxDragging } from "./boxes.js";
import { createIcon, createIconButton, h, hasModifierKey } from "./dom.js";
import { formatDuration, getFileName } from "./format.js";
import { toggleHitSelected } from "./range-selection.js";
import { buildUrl, getDetailLinkAttributes, navigateTo, routeState } from "./router.js";
import {
  feedbackMarks,
  selectedPictures,
  selectionEvents,
  setSelected,
  toggleMark,
} from "./selection.js";
import { statusEvents } from "./status.js";

/** The feedback mark that each keyboard shortcut toggles. */
export const MARKS_BY_KEY = { "+": "good", "=": "good", "-": "bad" };

const MAX_THUMBNAIL_ASPECT_RATIO = 3;
const THUMBNAIL_RETRY_DELAYS_MS = [1000, 4000, 15_000];
const MIN_TILE_DRAG_SIZE_PX = 40; // a smaller drag is a click that slipped
const MAX_LABEL_CONCEPTS = 4; // in a tile's accessible name

const statesByTile = new WeakMap(); // { hit, addButtons }

/** Start a new search for pictures like `picture`, or like its part `box` if that is given. */
export function searchSimilar(picture, box) {
  navigateTo(buildUrl({ like: picture.id, time: picture.time, box, method: routeState.method }));
}

/** Return a lazily loaded thumbnail of `picture`. */
export function createThumbnail(picture, alt = "") {
  const { width, height } = picture;
  // A tile crops an elongated picture, and the crop needs a higher resolution.
  const isElongated =
    Math.max(width, height) > MAX_THUMBNAIL_ASPECT_RATIO * Math.min(width, height);
  const src = buildPreviewUrl(picture, isElongated ? "large" : null);
  return createRetryingImage(src, alt, getFileName(picture.path));
}

/** Return a lazily loaded image. If it fails, `fallbackText` replaces it until a retry succeeds. */
export function createRetryingImage(src, alt, fallbackText) {
  const image = h("img", { src, alt, decoding: "async", loading: "lazy" });
  const fallback = h("span.image-fallback", { onretry: retryLoading }, fallbackText);
  const retryDelays = [...THUMBNAIL_RETRY_DELAYS_MS];

  function retryLoading() {
    if (!fallback.isConnected) return;
    image.src = src;
    fallback.replaceWith(image);
  }

  image.addEventListener("load", () => image.classList.add("loaded"));
  image.addEventListener("error", () => {
    image.replaceWith(fallback);
    if (retryDelays.length) setTimeout(retryLoading, retryDelays.shift());
  });
  return image;
}

/** Return the tile for `hit`. `getResults()` returns the SearchResults that its grid shows. */
export function createTile(hit, getResults) {
  function toggleSelected(event) {
    event.preventDefault();
    toggleHitSelected(getResults(), hit, event.shiftKey);
  }

  function handleKeyDown(event) {
    if (event.key === " ") {
      toggleSelected(event);
    } else if (event.key === "a" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      setSelected(getResults().matches);
    } else if (event.key === "l" && !hasModifierKey(event)) {
      searchSimilar(hit);
    } else if (MARKS_BY_KEY[event.key] && !hasModifierKey(event)) {
      toggleMark(hit, MARKS_BY_KEY[event.key]);
    }
  }

  /** Select the picture instead of opening it, if there is a selection or Shift is pressed. */
  function handleClick(event) {
    const isKeyboardClick = event.detail === 0;
    if (event.defaultPrevented || isKeyboardClick) return;
    if (selectedPictures.size || event.shiftKey) toggleSelected(event);
  }

  function handleLongPress(event) {
    if (event.pointerType === "touch") toggleSelected(event);
  }

  const fileName = getFileName(hit.path);
  const conceptList = Object.keys(hit.concepts).slice(0, MAX_LABEL_CONCEPTS).join(", ");
  const linkAttributes = {
    ...getDetailLinkAttributes(hit, getResults().getOffsetOf(hit)),
    "aria-label": conceptList ? `${fileName}: ${conceptList}` : fileName,
    onclick: handleClick,
    onkeydown: handleKeyDown,
    oncontextmenu: handleLongPress,
  };
  const controls = h("div.controls", {}, h("span", {}, fileName));

  /** Add the buttons, once. They would be most of a tile's cost, and few tiles ever show them. */
  function addButtons() {
    if (controls.childElementCount > 1) return;
    controls.append(
      createTileButton("Mark good", () => toggleMark(hit, "good"), "good"),
      createTileButton("Mark bad", () => toggleMark(hit, "bad"), "bad"),
      createTileButton("More like this", () => searchSimilar(hit), "like"),
    );
    tile.firstChild.after(createTileButton("Select", toggleSelected, "check"));
    updateTile(tile);
  }

  const tile = h(
    "div.tile",
    { role: "listitem", onpointerenter: addButtons, onfocusin: addButtons },
    h("a", linkAttributes, createThumbnail(hit)),
    h(
      "div.badges",
      {},
      hit.offline && h("span.badge", {}, "Offline"),
      hit.duration != null && createVideoBadge(hit),
    ),
    controls,
  );
  enableBoxDragging(tile, hit, (box) => searchSimilar(hit, box), {
    minSizePx: MIN_TILE_DRAG_SIZE_PX,
  });
  statesByTile.set(tile, { hit, addButtons });
  updateTile(tile);
  return tile;
}

/** Return a badge with the duration of a video, preceded by the matching moment if it is later. */
function createVideoBadge({ time, duration }) {
  const length = formatDuration(Math.max(1, Math.round(duration)));
  const text = time >= 1 ? `${formatDuration(time)} / ${length}` : length;
  return h("span.badge.video-badge", { title: "Video" }, createIcon("play"), text);
}

/** Return an icon button outside the tab order. `iconName` is also its `data-action`. */
function createTileButton(label, onclick, iconName) {
  return createIconButton(label, onclick, iconName, { tabindex: -1, "data-action": iconName });
}

/** Update the classes and buttons of `tile` from the selection and the marks. */
function updateTile(tile) {
  const { hit, addButtons } = statesByTile.get(tile);
  const isSelected = selectedPictures.has(hit.path);
  const mark = feedbackMarks.get(hit.id);
  if (mark || selectedPictures.size) addButtons();
  const pressedStates = { check: isSelected, good: mark === "good", bad: mark === "bad" };
  for (const button of tile.querySelectorAll("[data-action]")) {
    button.ariaPressed = pressedStates[button.dataset.action] ?? null;
  }
  tile.classList.toggle("selected", isSelected);
  tile.classList.toggle("selecting", selectedPictures.size > 0);
  tile.dataset.mark = mark ?? "";
}

selectionEvents.addEventListener("change", () => {
  document.querySelectorAll(".tile").forEach(updateTile);
});

statusEvents.addEventListener("reconnect", () => {
  for (const fallback of document.querySelectorAll(".image-fallback")) {
    fallback.dispatchEvent(new Event("retry"));
  }
});
