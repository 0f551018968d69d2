// The floating bars with the actions for the selected pictures and for the marked ones.

import { openAddToAlbumDialog } from "./album-dialogs.js";
import { fetchAlbum, findAlbumCondition, removeFromAlbum } from "./albums-api.js";
import { buildApiUrl, sendRequest } from "./api.js";
import {
  copyToClipboard,
  createButton,
  createIconButton,
  getElement,
  h,
  isTyping,
  reportFailure,
  setChildren,
  showToast,
} from "./dom.js";
import { formatCount, formatNumber, getFileName, parseAlbumName } from "./format.js";
import { buildSearchUrl, navigateTo, routeEvents, routeState } from "./router.js";
import {
  clearMarks,
  clearSelection,
  feedbackMarks,
  getMarkedIds,
  getSelectedPictures,
  selectedPictures,
  selectionEvents,
  validateMarks,
  validateSelection,
} from "./selection.js";
import { openTeachDialog } from "./teach-dialog.js";

export const MAX_DOWNLOAD_COUNT = 2000;

/** Download the files of those `requestedPictures` that are online, and name one that is not. */
export async function downloadPictures(requestedPictures) {
  const offlinePicture = requestedPictures.find((picture) => picture.offline);
  if (offlinePicture) {
    showToast(`${getFileName(offlinePicture.path)} is offline. Connect its drive to download it.`);
  }
  const pictures = requestedPictures.filter((picture) => !picture.offline);
  if (!pictures.length) return;
  if (pictures.length > MAX_DOWNLOAD_COUNT) {
    showToast(`Download at most ${formatNumber(MAX_DOWNLOAD_COUNT)} pictures at a time.`);
    return;
  }
  const href = buildApiUrl("download", {
    id: pictures.map(({ id }) => id),
    copy: pictures
      .filter(({ copies, hasCopies }) => hasCopies ?? copies.length > 0)
      .map(({ path }) => path),
  });
  try {
    // The browser does not tell the page why a download failed, so try the request first.
    const probeResponse = await sendRequest(href);
    probeResponse.body.cancel();
    h("a", { href, download: true }).click();
  } catch (error) {
    showToast(error.message);
  }
}

/** Copy the paths of `pictures` to the clipboard, one per line. */
export function copyPaths(pictures) {
  // A path that contains a line break is quoted, or it would be read as two other paths.
  const lines = pictures.map(({ path }) => (/[\r\n]/.test(path) ? JSON.stringify(path) : path));
  return copyToClipboard(lines.join("\n"), `Copied ${formatCount(pictures.length, "path")}.`);
}

async function downloadSelection() {
  if (await validateSelection()) downloadPictures(getSelectedPictures());
}

async function copySelectedPaths() {
  if (await validateSelection()) copyPaths(getSelectedPictures());
}

function getSelectedIds() {
  return [...new Set(getSelectedPictures().map(({ id }) => id))];
}

async function addSelectionToAlbum() {
  if (!(await validateSelection())) return;
  const ids = getSelectedIds();
  openAddToAlbumDialog({ ids }, formatCount(ids.length, "picture"), clearSelection);
}

/** Remove the selected pictures from the album that the URL selects. */
async function removeSelectionFromAlbum() {
  const album = await fetchAlbum(parseAlbumName(findAlbumCondition()));
  if (!(await validateSelection())) return;
  await removeFromAlbum(album, getSelectedIds());
  clearSelection();
}

/** Repeat the current search with the marks as relevance feedback. */
async function refineSearch() {
  await validateMarks();
  navigateTo(
    buildSearchUrl({ relevant: getMarkedIds("good"), irrelevant: getMarkedIds("bad"), sort: "" }),
  );
}

/** Clear the marks, and remove any relevance feedback from the current search. */
function clearFeedback() {
  clearMarks();
  if (routeState.relevant.length || routeState.irrelevant.length) {
    navigateTo(buildSearchUrl({ relevant: [], irrelevant: [] }));
  }
}

const selectionLabel = h("span", { role: "status" });
const removeButton = createButton(
  "Remove from album",
  () => reportFailure(removeSelectionFromAlbum),
  "minus",
);
const selectionBar = h(
  "section.action-bar.selection-bar",
  { "aria-label": "Selection" },
  createIconButton("Clear the selection", clearSelection, "close"),
  selectionLabel,
  createButton("Add to album", addSelectionToAlbum, "album"),
  removeButton,
  createButton("Download", downloadSelection, "download"),
  createButton("Copy paths", copySelectedPaths, "copy"),
);

const feedbackLabel = h("span", { role: "status" });
const teachButton = createButton("Teach", () => validateMarks().then(openTeachDialog));
const refineButton = createButton("Refine", refineSearch, "like", "button.primary-button");
const feedbackBar = h(
  "section.action-bar",
  { "aria-label": "Marks" },
  createIconButton("Clear the marks", clearFeedback, "close"),
  feedbackLabel,
  teachButton,
  refineButton,
);

function updateActionBars() {
  selectionBar.hidden = !selectedPictures.size || ["albums", "people"].includes(routeState.view);
  removeButton.hidden = !findAlbumCondition();
  selectionLabel.textContent = `${formatNumber(selectedPictures.size)} selected`;

  const goodCount = getMarkedIds("good").length;
  const badCount = getMarkedIds("bad").length;
  const hasQuery = routeState.q || routeState.like || routeState.where.length;
  feedbackBar.hidden = !feedbackMarks.size || Boolean(routeState.view);
  feedbackLabel.textContent = `${goodCount} good, ${badCount} bad`;
  teachButton.disabled = !goodCount;
  refineButton.disabled = !goodCount && !hasQuery;
}

setChildren(getElement("action-bars"), selectionBar, feedbackBar);
selectionEvents.addEventListener("change", updateActionBars);
routeEvents.addEventListener("change", updateActionBars);
updateActionBars();

addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || isTyping(event) || document.querySelector("dialog[open]")) return;
  clearSelection();
});
