// The pictures that the user has selected, and those marked good or bad for relevance feedback.

import { getJson } from "./api.js";
import { showToast } from "./dom.js";
import { formatCount, getFileName } from "./format.js";
import {
  applyPictureChanges,
  dispatchPictureChanges,
  pictureEvents,
  refreshPictures,
} from "./picture-changes.js";
import { buildSearchUrl, navigateTo, routeEvents, routeState } from "./router.js";

/** Dispatches "change" when the selection or the marks change. */
export const selectionEvents = new EventTarget();

/** The selected pictures by path, because identical files share an id. */
export const selectedPictures = new Map();

/** The mark, "good" or "bad", by picture id. */
export const feedbackMarks = new Map();

const markedPictures = new Map(); // by id; a mark that came from the URL has no entry
let selectionRules = null; // set by `scopeSelection`
let routeMarks = []; // the [id, mark] pairs that were last read from the URL

function dispatchChange() {
  selectionEvents.dispatchEvent(new Event("change"));
}

/** Return the selected pictures as an array, in the order of selection. */
export function getSelectedPictures() {
  return [...selectedPictures.values()];
}

/** Select or deselect `pictures`. Those that the current view's rules refuse are not selected. */
export function setSelected(pictures, isSelected = true) {
  for (const picture of pictures) {
    if (!isSelected) {
      selectedPictures.delete(picture.path);
    } else if (!selectionRules || selectionRules.canSelect(picture)) {
      selectedPictures.set(picture.path, picture);
    }
  }
  dispatchChange();
}

/** Deselect every picture. */
export function clearSelection() {
  replaceSelection([]);
}

function replaceSelection(pictures) {
  selectedPictures.clear();
  setSelected(pictures);
}

/**
 * Give a view an empty selection of its own until `signal` aborts, then restore the previous one.
 *
 * `rules.canSelect(picture)` returns whether a picture may be added. `rules.validate()` resolves
 * to whether the selection is still valid as displayed.
 */
export function scopeSelection(rules, signal) {
  const previousSelection = getSelectedPictures();
  selectionRules = rules;
  clearSelection();
  signal.addEventListener("abort", () => {
    selectionRules = null;
    replaceSelection(previousSelection);
  });
}

/**
 * Bring the selection up to date with the library, and resolve to whether to act on it: it is not
 * empty, and the current view's rules, if any, still accept it. It does not reject.
 */
export async function validateSelection() {
  if (selectionRules) return selectionRules.validate();
  await refreshPictures(getSelectedPictures()).catch(() => {});
  return selectedPictures.size > 0;
}

/** Bring the marks up to date with the library. It does not reject. */
export async function validateMarks() {
  const pictures = [...feedbackMarks.keys()].flatMap((id) => markedPictures.get(id) ?? []);
  await refreshPictures(pictures).catch(() => {});
}

/** Search again without the URL's marks whose pictures are gone, if any, unless `signal` aborts. */
export async function removeMissingMarksFromRoute(signal) {
  await validateMarks();
  const isMissing = (id) =>
    getJson(`pictures/${id}`).then(
      () => false,
      ({ status }) => status === 404,
    );
  const changes = new Map();
  for (const id of feedbackMarks.keys()) {
    if (await isMissing(id)) changes.set(id, null);
  }
  dispatchPictureChanges(changes);
  if (signal.aborted || routeMarks.every(([id]) => feedbackMarks.has(id))) return;
  const marks = { relevant: getMarkedIds("good"), irrelevant: getMarkedIds("bad") };
  navigateTo(buildSearchUrl(marks), { replace: true });
}

/** Set the mark of `picture` to "good" or "bad", or remove it if it has that value already. */
export function toggleMark(picture, mark) {
  markedPictures.set(picture.id, picture);
  if (feedbackMarks.get(picture.id) === mark) feedbackMarks.delete(picture.id);
  else feedbackMarks.set(picture.id, mark);
  dispatchChange();
}

/** Remove the mark of every picture. */
export function clearMarks() {
  feedbackMarks.clear();
  dispatchChange();
}

/** Return the ids of the pictures that have `mark`, which is "good" or "bad". */
export function getMarkedIds(mark) {
  return [...feedbackMarks.keys()].filter((id) => feedbackMarks.get(id) === mark);
}

/**
 * Replace the marks that came from the previous URL with those of the current one.
 * Other marks remain, so that the user can collect examples across searches.
 */
function syncMarksWithRoute() {
  const newMarks = [
    ...routeState.relevant.map((id) => [Number(id), "good"]),
    ...routeState.irrelevant.map((id) => [Number(id), "bad"]),
  ];
  if (String(newMarks) === String(routeMarks)) return;
  for (const [id] of routeMarks) feedbackMarks.delete(id);
  for (const [id, mark] of newMarks) feedbackMarks.set(id, mark);
  routeMarks = newMarks;
  dispatchChange();
}

/** Move the selection and the marks to updated pictures, and name those that were deleted. */
function followPictureChanges({ detail: changes }) {
  const deletedNames = new Map(); // by id
  for (const [id, newPicture] of changes) {
    const mark = feedbackMarks.get(id);
    if (!mark) continue;
    feedbackMarks.delete(id);
    if (newPicture) {
      feedbackMarks.set(newPicture.id, mark);
      markedPictures.set(newPicture.id, newPicture);
    } else {
      deletedNames.set(id, getFileName(markedPictures.get(id)?.path ?? "A marked picture"));
    }
  }
  // A view with rules of its own also checks its selection itself.
  const selection = selectionRules ? [] : getSelectedPictures();
  for (const { id, path } of selection) {
    if (changes.get(id) === null) deletedNames.set(id, getFileName(path));
  }
  if (selection.length) replaceSelection(applyPictureChanges(selection, changes));
  else dispatchChange();
  if (deletedNames.size) showToast(describeDeletion([...deletedNames.values()]));
}

function describeDeletion([firstName, ...otherNames]) {
  const subject = otherNames.length
    ? `${firstName} and ${formatCount(otherNames.length, "other")} are`
    : `${firstName} is`;
  return `${subject} no longer in the library.`;
}

pictureEvents.addEventListener("change", followPictureChanges);
routeEvents.addEventListener("change", syncMarksWithRoute);
syncMarksWithRoute();
