// Finds out what became of pictures after the library changed, and tells everything that holds
// one: the results, the selection, the marks and the detail dialog.

import { getJson } from "./api.js";
import { getFileName, quoteLabel } from "./format.js";

const DIGEST_BATCH_SIZE = 100;
const NAME_BATCH_SIZE = 30; // a condition has at most 10,000 characters
const MAX_NAME_MATCHES = 1000; // the API's limit

/**
 * Dispatches "change" with a Map as its `detail`. Each key is the id of a picture that was moved,
 * edited or deleted, and its value is the updated picture, or null if it was deleted.
 */
export const pictureEvents = new EventTarget();

/**
 * Compare `pictures` with the library, dispatch any changes, and resolve to the pictures that
 * still exist, updated. One that has no `digest` is not compared.
 */
export async function refreshPictures(pictures) {
  const comparedPictures = pictures.filter(({ digest }) => digest);
  const identities = await fetchInBatches(comparedPictures, DIGEST_BATCH_SIZE, (batch) =>
    getJson("pictures", { digest: batch.map(({ digest }) => digest) }),
  );
  const pathsById = new Map(identities.map(({ id, path }) => [id, path]));
  const missingPictures = comparedPictures.filter(({ id }) => !pathsById.has(id));
  const newVersions = await findPicturesByPath(missingPictures.map(({ path }) => path));
  const changes = new Map(
    missingPictures.map(({ id, path }) => [id, newVersions.get(path) ?? null]),
  );
  for (const picture of comparedPictures) {
    const path = pathsById.get(picture.id);
    if (path && path !== picture.path && !(await isCopyPresent(picture))) {
      changes.set(picture.id, { ...picture, path });
    }
  }
  dispatchPictureChanges(changes);
  return applyPictureChanges(pictures, changes);
}

/** Dispatch `changes`, as described for `pictureEvents`, unless there are none. */
export function dispatchPictureChanges(changes) {
  if (changes.size) pictureEvents.dispatchEvent(new CustomEvent("change", { detail: changes }));
}

/** Return `pictures` with the updates in `changes`, and without the deleted ones. */
export function applyPictureChanges(pictures, changes) {
  return pictures
    .map((picture) => (changes.has(picture.id) ? changes.get(picture.id) : picture))
    .filter(Boolean);
}

/** Resolve to a Map from each of `paths` that is indexed to its picture, as a hit. */
export async function findPicturesByPath(paths) {
  const hits = await fetchInBatches(paths, NAME_BATCH_SIZE, async (batch) => {
    const where = batch.map((path) => `name = ${quoteLabel(getFileName(path))}`).join(" or ");
    return (await getJson("search", { where, limit: MAX_NAME_MATCHES })).hits;
  });
  const entries = hits.flatMap((hit) =>
    [hit.path, ...hit.copies].map((path) => [path, { ...hit, path, evidence: [] }]),
  );
  return new Map(entries);
}

/** Resolve to whether `picture.path`, which is not its main path, is still one of its copies. */
async function isCopyPresent({ id, path, copies }) {
  return copies.length > 0 && (await getJson(`pictures/${id}`)).copies.includes(path);
}

/** Call `fetchBatch` for each `batchSize` of `items` in turn, and concatenate the results. */
async function fetchInBatches(items, batchSize, fetchBatch) {
  const results = [];
  for (let offset = 0; offset < items.length; offset += batchSize) {
    results.push(...(await fetchBatch(items.slice(offset, offset + batchSize))));
  }
  return results;
}
