// The requests and addresses for albums and saved searches.

import { getJson } from "./api.js";
import { reportFailure, showToast } from "./dom.js";
import { formatCount, parseAlbumName } from "./format.js";
import { sendChange } from "./people-api.js";
import { buildUrl, getSearchParams, routeState } from "./router.js";

/** Dispatches "change" when this page has changed the pictures of the album on display. */
export const albumEvents = new EventTarget();

/** Return the URL's first condition that selects an album, or undefined. */
export function findAlbumCondition() {
  return routeState.view ? undefined : routeState.where.find(parseAlbumName);
}

/** Return whether the URL selects an album, without any other query. */
export function isBrowsingAlbum() {
  const { q, like, relevant, where, unsure } = routeState;
  const hasOtherQuery = q || like || unsure || relevant.length > 0 || where.length > 1;
  return Boolean(findAlbumCondition()) && !hasOtherQuery;
}

/** Return the URL of the pictures of `album`, newest first. */
export function buildAlbumUrl({ condition }) {
  return buildUrl({ where: condition, sort: "date" });
}

/** Resolve to the album called `name`, or reject if there is none. */
export async function fetchAlbum(name) {
  const album = (await getJson("albums")).find((each) => isSameName(each.name, name));
  if (!album) throw new Error(`There is no album “${name}”.`);
  return album;
}

/** Return whether two names differ at most in case and accents, which the server ignores. */
export function isSameName(first, second) {
  return first.localeCompare(second, "en", { sensitivity: "base" }) === 0;
}

/** Return the current search as the `search` of a request body. */
export function getSearchBody() {
  const { like } = routeState;
  const entries = Object.entries({ ...getSearchParams(), like: like && [like] });
  return Object.fromEntries(entries.filter(([, value]) => value !== ""));
}

/** Add `pictures`, which has `ids` or a `search`, to `album`, and report how many were new. */
export async function addToAlbum(album, pictures) {
  const count = await changeAlbum(album, "add", pictures);
  showToast(
    count
      ? `Added ${formatCount(count, "picture")} to “${album.name}”.`
      : `Already in “${album.name}”.`,
  );
}

/** Remove the pictures `ids` from `album`, and offer to undo that. */
export async function removeFromAlbum(album, ids) {
  const count = await changeAlbum(album, "remove", { ids });
  showToast(`Removed ${formatCount(count, "picture")} from “${album.name}”.`, () =>
    reportFailure(() => addToAlbum(album, { ids })),
  );
}

/** Send the `action` "add" or "remove" for `pictures`, and resolve to how many it changed. */
async function changeAlbum(album, action, pictures) {
  const response = await sendChange("POST", `albums/${album.id}/${action}`, pictures);
  const isOnDisplay = isSameName(parseAlbumName(findAlbumCondition() ?? "") ?? "", album.name);
  if (isOnDisplay) albumEvents.dispatchEvent(new Event("change"));
  return response.changed_count;
}

/** Resolve to the URL that runs the saved search `id`. */
export async function fetchSavedSearchUrl(id) {
  const { text, literal, unsure, ...params } = await getJson(`searches/${id}/parameters`);
  const { where, like, time, box, relevant, irrelevant, method, sort } = params;
  if (like.length > 1 || params.vector) {
    throw new Error("The page cannot show a search by vectors or by several examples.");
  }
  // The page expresses a literal search with quotation marks.
  const q = literal && text ? `"${text.replace(/["“”«»]/g, "")}"` : text;
  const options = { method, sort, unsure: unsure ? 1 : null };
  return buildUrl({ q, where, like, time, box, relevant, irrelevant, ...options });
}
