// The requests and addresses for people and their faces.

import { buildApiUrl, getJson, sendData } from "./api.js";
import { reportFailure, showToast } from "./dom.js";
import { formatCount, quoteLabel } from "./format.js";
import { buildUrl } from "./router.js";
import { refreshStatus } from "./status.js";

const MAX_PAGE_SIZE = 1000; // the API's limit
const UNREACHABLE_PICTURE_COUNT = 1e9; // as `min_pictures`, it leaves only the named people

/** Return the URL of a person's page. */
export function buildPersonUrl(personId) {
  return buildUrl({ view: "people", person: personId });
}

/** Return the URL of the search for the pictures of the person called `name`. */
export function buildPersonSearchUrl(name) {
  return buildUrl({ where: `people = ${quoteLabel(name)}` });
}

/** Return the URL of the square crop of a face. */
export function buildFaceUrl(faceId) {
  return buildApiUrl(`faces/${faceId}/crop`, { size: 240 });
}

/** Resolve to every person who has a name and is not hidden. */
export async function fetchNamedPeople() {
  const params = { min_pictures: UNREACHABLE_PICTURE_COUNT, limit: MAX_PAGE_SIZE };
  const people = [];
  let page;
  do {
    page = await getJson("people", { ...params, offset: people.length });
    people.push(...page);
  } while (page.length === MAX_PAGE_SIZE);
  return people;
}

/** Send a change as `sendData` does, and refresh the status, which updates every view. */
export async function sendChange(httpMethod, path, data) {
  const response = await sendData(httpMethod, path, data);
  await refreshStatus();
  return response;
}

/** Merge the people `otherIds` into the person `targetId`, and offer to undo that. */
export async function mergePeople(targetId, otherIds) {
  const person = await sendChange("POST", `people/${targetId}/merge`, { other_ids: otherIds });
  const text = `Merged ${formatCount(otherIds.length + 1, "person", "people")}.`;
  showToast(text, () => reportFailure(() => unmergePeople(otherIds)));
  return person;
}

/** Separate each of `mergedIds` from the person into whom it was merged. */
export async function unmergePeople(mergedIds) {
  for (const id of mergedIds) await sendData("POST", `people/${id}/unmerge`);
  await refreshStatus();
}

/** Hide the people `personIds`, or list them again, and offer to undo that. */
export async function setPeopleHidden(personIds, hidden) {
  async function sendHidden(value) {
    for (const id of personIds) await sendData("PATCH", `people/${id}`, { hidden: value });
    await refreshStatus();
  }

  await sendHidden(hidden);
  const count = formatCount(personIds.length, "person", "people");
  const text = hidden ? `Hid ${count}.` : `Listed ${count} again.`;
  showToast(text, () => reportFailure(() => sendHidden(!hidden)));
}

/** Move `face` to the person `personId`, or to nobody if that is null, and offer to undo that. */
export async function moveFace(face, personId) {
  const path = `faces/${face.id}/person`;
  const sendPerson = (id) =>
    id === null ? sendChange("DELETE", path) : sendChange("PUT", path, { person_id: id });
  await sendPerson(personId);
  const text = personId === null ? "Removed the face from this person." : "Moved the face.";
  showToast(text, () => reportFailure(() => sendPerson(face.person_id)));
}
