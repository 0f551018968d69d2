// The detail dialog: one picture at full size, on top of the view from which it was opened.

import { copyPaths, downloadPictures } from "./action-bars.js";
import { getJson } from "./api.js";
import { createDetailSections, createEvidenceSection } from "./detail-sections.js";
import {
  createButton,
  createErrorNotice,
  createIconButton,
  getElement,
  h,
  hasModifierKey,
  setChildren,
} from "./dom.js";
import { getFileName } from "./format.js";
import { createLabelErrorSection } from "./label-errors.js";
import { findPicturesByPath, pictureEvents, refreshPictures } from "./picture-changes.js";
import { PictureViewer } from "./picture-viewer.js";
import { activePanel } from "./results-view.js";
import { buildDetailUrl, DETAIL_OPENED, navigateTo, routeState } from "./router.js";
import {
  feedbackMarks,
  selectedPictures,
  selectionEvents,
  setSelected,
  toggleMark,
} from "./selection.js";
import { statusEvents } from "./status.js";
import { MARKS_BY_KEY, searchSimilar } from "./tile.js";
import { createViewerControls } from "./viewer-toolbar.js";

const MIN_SWIPE_DISTANCE_PX = 50;
const MAX_DOUBLE_CLICK_INTERVAL_MS = 500;

const dialog = getElement("detail");
// { id, hit, controller, isClosing }, and once rendered, `viewer` and `refreshDetails`.
// The controller aborts the picture's requests.
let openPicture = null;
let swipeStart = null; // the Touch that may become a swipe

/** Open, update or close the dialog to match the URL's `picture` parameter. */
export function syncDetailDialog() {
  const id = Number(routeState.picture);
  const previousId = openPicture?.id;
  if (openPicture) openPicture.isClosing = false;
  // After a reload the dialog can open before the search returns. It is then rendered again.
  if (id === previousId && (openPicture.hit || !findHit(id))) return;
  if (id) {
    openDialog(id);
    return;
  }
  openPicture?.controller.abort();
  openPicture = null;
  dialog.close();
  if (previousId) activePanel?.grid.focusPicture(previousId);
}

function openDialog(id) {
  openPicture?.controller.abort();
  openPicture = { id, hit: findHit(id), controller: new AbortController() };
  renderDialog(openPicture);
}

/** Close the dialog by navigating to the URL without the picture. */
function closeDialog() {
  if (openPicture.isClosing) return; // `history.back` is asynchronous
  openPicture.isClosing = true;
  if (history.state === DETAIL_OPENED) history.back();
  else navigateTo(buildDetailUrl({}), { replace: true });
}

/** Close the dialog, and keep the rest of a double click from what lies under the button. */
function handleCloseClick() {
  function ignoreRepeatedClick(event) {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  }

  const signal = AbortSignal.timeout(MAX_DOUBLE_CLICK_INTERVAL_MS);
  addEventListener("click", ignoreRepeatedClick, { capture: true, signal });
  closeDialog();
}

/** Show `picture` in place of the open one, without a new history entry. */
function replaceOpenPicture(picture, position = routeState.position) {
  navigateTo(buildDetailUrl(picture, position), { replace: true, historyState: history.state });
}

/** Show the next hit if `step` is 1, or the previous if it is -1, loading a page if necessary. */
async function showAdjacentHit(step) {
  const initialPicture = openPicture;
  const results = activePanel?.results;
  await results?.loadAdjacentHit(initialPicture, step).catch(() => {});
  const offset = results?.getOffsetOf(initialPicture);
  if (openPicture !== initialPicture || offset == null) return;
  const position = offset + step;
  const hit = results.getHitAt(position);
  if (hit) replaceOpenPicture(hit, position);
}

/** Return the loaded hit of the current search that has `pictureId`, or undefined. */
function findHit(pictureId) {
  return activePanel?.results.hits.find((hit) => hit.id === pictureId);
}

/**
 * Fetch the details of the picture `id`, with a video's `duration` and the URL's moment as `time`.
 * Identical files are one picture, so `path` becomes its main path if that is one of its copies.
 */
async function fetchDetails(id, path, signal) {
  const details = await getJson(`pictures/${id}`, {}, signal);
  details.duration = details.metadata.duration;
  if (details.duration != null) details.time = Number(routeState.moment) || 0;
  if (!details.copies.includes(path)) return details;
  const copies = details.copies.map((copyPath) => (copyPath === path ? details.path : copyPath));
  return { ...details, path, copies };
}

/** Render `state`, an `openPicture`: at once from its hit, if any, and fully with its details. */
async function renderDialog(state) {
  const { id, hit } = state;
  const { signal } = state.controller;
  const path = hit?.path ?? routeState.file;
  const detailsPromise = fetchDetails(id, path, signal);
  const closeButton = createIconButton("Close", handleCloseClick, "close", { id: "close-detail" });
  const focusedId = dialog.contains(document.activeElement) && document.activeElement.id;
  try {
    const picture = hit ?? (await detailsPromise);
    const viewer = new PictureViewer(picture, getFileName(picture.path), signal);
    const sectionSlot = h("div");
    const infoPanel = h(
      "div.info-panel",
      { tabindex: 0, role: "region", "aria-label": "About the picture" },
      createPanelHeader(viewer, signal),
      hit && createEvidenceSection(hit, viewer),
      hit?.labelErrors && createLabelErrorSection(hit, viewer),
      sectionSlot,
    );
    const toolbar = h("div.toolbar", {}, closeButton, createViewerControls(viewer, signal));
    showContent(
      h(
        "div.viewer",
        {},
        toolbar,
        viewer.element,
        viewer.player?.seekSlider,
        hit && createArrowButtons(hit),
      ),
      infoPanel,
    );
    viewer.activate(signal);
    state.viewer = viewer;
    closeButton.focus();
    getElement(focusedId)?.focus();

    let shownJson = null;
    const showDetails = (details) => {
      const json = JSON.stringify(details);
      if (json !== shownJson) setChildren(sectionSlot, createDetailSections(details, viewer));
      shownJson = json;
    };
    showDetails(await detailsPromise);
    state.refreshDetails = async () => showDetails(await fetchDetails(id, path, signal));
  } catch (error) {
    if (error.status === 404 && path && (await showNewVersion(id, path, signal))) return;
    if (signal.aborted) return;
    const notice = createPictureErrorNotice(error, path, () => openDialog(id));
    showContent(h("div.viewer", {}, h("div.toolbar", {}, closeButton), notice));
  }
}

/** Open the picture that replaced the picture `id` at `path`. Resolve to whether there is one. */
async function showNewVersion(id, path, signal) {
  const newVersion = (await findPicturesByPath([path]).catch(() => null))?.get(path);
  if (!newVersion || newVersion.id === id || signal.aborted) return false;
  replaceOpenPicture(newVersion);
  return true;
}

function createPictureErrorNotice(error, path, onRetry) {
  const title = "This picture cannot be shown";
  if (error.status !== 404)
    return createErrorNotice(title, error, createButton("Try again", onRetry));
  const message = `${path ? getFileName(path) : "It"} is no longer in the library.`;
  return createErrorNotice(title, { message });
}

/** Replace the dialog's content with `children`, and open it if it is closed. */
function showContent(...children) {
  setChildren(dialog, children);
  if (!dialog.open) dialog.showModal();
}

/** Return the buttons for the hits before and after `hit`, with false where there is none. */
function createArrowButtons(hit) {
  const { hits, isExhausted, startOffset } = activePanel.results;
  const hasPrevious = hit !== hits[0] || startOffset > 0;
  const hasNext = hit !== hits.at(-1) || !isExhausted;
  return [
    hasPrevious &&
      createIconButton("Previous picture", () => showAdjacentHit(-1), "left", { id: "previous" }),
    hasNext && createIconButton("Next picture", () => showAdjacentHit(1), "right", { id: "next" }),
  ];
}

/** Return the file name and action buttons, which track the selection until `signal` aborts. */
function createPanelHeader(viewer, signal) {
  const { picture } = viewer;
  const createMarkButton = (mark) =>
    createIconButton(`Mark ${mark}`, () => toggleMark(picture, mark), mark, {
      "data-action": mark,
    });
  const toggleSelected = () => setSelected([picture], !selectedPictures.has(picture.path));
  const goodButton = createMarkButton("good");
  const badButton = createMarkButton("bad");
  const selectButton = createIconButton("Select", toggleSelected, "check");

  function updateButtons() {
    goodButton.ariaPressed = feedbackMarks.get(picture.id) === "good";
    badButton.ariaPressed = feedbackMarks.get(picture.id) === "bad";
    selectButton.ariaPressed = selectedPictures.has(picture.path);
  }

  selectionEvents.addEventListener("change", updateButtons, { signal });
  updateButtons();
  const buttons = [
    createButton(
      "More like this",
      () => searchSimilar(viewer.currentPicture),
      "like",
      "button.primary-button",
    ),
    goodButton,
    badButton,
    selectButton,
    createIconButton("Download", () => downloadPictures([picture]), "download"),
    createIconButton("Copy the path", () => copyPaths([picture]), "copy"),
  ];
  return h("header", {}, h("h2", {}, getFileName(picture.path)), h("div.row", {}, buttons));
}

function handleKeyDown(event) {
  const { key } = event;
  const { viewer } = openPicture;
  const isForPlayer = event.target.matches("video, input") && key.startsWith("Arrow");
  if (hasModifierKey(event) || event.defaultPrevented || isForPlayer) return;
  if (viewer?.zoom?.handleKey(key)) event.preventDefault();
  else if (key === "Escape") closeDialog();
  else if (key === "ArrowLeft") showAdjacentHit(-1);
  else if (key === "ArrowRight") showAdjacentHit(1);
  else if (viewer && key === "l") searchSimilar(viewer.currentPicture);
  else if (viewer && MARKS_BY_KEY[key]) toggleMark(viewer.picture, MARKS_BY_KEY[key]);
  else return;
  event.preventDefault();
  event.stopPropagation();
}

/** Record a single touch on the picture, unless it is zoomed, a video or in drag mode. */
function handleTouchStart(event) {
  const canSwipe =
    event.touches.length === 1 &&
    visualViewport.scale === 1 &&
    event.target.closest(".viewport:not(.zoomed)") &&
    !event.target.matches("video") &&
    !dialog.classList.contains("drag-mode");
  swipeStart = canSwipe ? event.touches[0] : null;
}

/** Show the adjacent hit if the touch was a horizontal swipe. */
function handleTouchEnd({ changedTouches: [touch] }) {
  if (!swipeStart) return;
  const deltaX = touch.clientX - swipeStart.clientX;
  const deltaY = touch.clientY - swipeStart.clientY;
  if (Math.abs(deltaX) > MIN_SWIPE_DISTANCE_PX + Math.abs(deltaY)) {
    showAdjacentHit(-Math.sign(deltaX));
  }
}

/** Follow the open picture to its new path or version, or say that it was deleted. */
function handlePictureChanges({ detail: changes }) {
  if (!changes.has(openPicture?.id)) return;
  const { id } = openPicture;
  const newPicture = changes.get(id);
  if (newPicture) replaceOpenPicture(newPicture);
  if (openPicture.id === id) openDialog(id);
}

/** Show any new faces, text or names of the open picture, and check whether its file changed. */
function handleContentChange() {
  if (!openPicture?.viewer) return;
  // The status poll reports a lost server, and `refreshPictures` a missing picture.
  refreshPictures([openPicture.viewer.picture]).catch(() => {});
  openPicture.refreshDetails?.().catch(() => {});
}

pictureEvents.addEventListener("change", handlePictureChanges);
statusEvents.addEventListener("contentchange", handleContentChange);
dialog.addEventListener("keydown", handleKeyDown);
dialog.addEventListener("touchstart", handleTouchStart, { passive: true });
dialog.addEventListener("touchend", handleTouchEnd);
dialog.addEventListener("close", () => {
  // The browser can close the dialog itself, for example on a phone's back gesture.
  if (openPicture && !dialog.open) closeDialog();
});
