// The controls of the detail dialog that change a picture's albums and correct its tags.

import { openAddToAlbumDialog } from "./album-dialogs.js";
import { buildAlbumUrl, fetchAlbum, removeFromAlbum } from "./albums-api.js";
import { getJson } from "./api.js";
import {
  createButton,
  createIcon,
  createIconButton,
  h,
  reportFailure,
  setChildren,
} from "./dom.js";
import { sendChange } from "./people-api.js";
import { openTextDialog } from "./prompt-dialogs.js";
import { navigateTo } from "./router.js";
import { sendCommand } from "./status.js";

/** Return a chip for each album of `picture`, and a button that adds it to another. */
export function createAlbumChips({ id, albums }) {
  const chips = albums.map((name) => {
    const showAlbum = async () => navigateTo(buildAlbumUrl(await fetchAlbum(name)));
    const removePicture = async () => removeFromAlbum(await fetchAlbum(name), [id]);
    return h(
      "span.chip.removable",
      {},
      h("button", { type: "button", onclick: () => reportFailure(showAlbum) }, name),
      createIconButton(`Remove from ${name}`, createChangeHandler(removePicture), "close"),
    );
  });
  const addPicture = createChangeHandler(() => openAddToAlbumDialog({ ids: [id] }, "this picture"));
  return h("div.chips", {}, chips, createButton("Add to album", addPicture, "plus", "button.chip"));
}

/** Return the button that marks `concept` wrong in `picture`, or undoes its addition. */
export function createRejectButton({ id, corrections }, { concept, label }) {
  const addition = corrections.find((each) => each.is_present && each.label === label);
  const correctTag = () =>
    addition
      ? undoCorrection(addition)
      : sendChange("POST", `pictures/${id}/corrections`, { tag: concept, is_present: false });
  const description = addition ? `Remove the tag ${label}` : `Mark ${label} as wrong`;
  return createIconButton(description, createChangeHandler(correctTag), "close");
}

/** Return a chip that undoes each rejected tag of `picture`, and a button that adds a tag. */
export function createCorrectionChips({ id, corrections }) {
  const rejections = corrections.filter((correction) => !correction.is_present);
  const chips = rejections.map((correction) => {
    const description = `Undo: ${correction.label} is marked as wrong`;
    const onclick = createChangeHandler(() => undoCorrection(correction));
    const attributes = { type: "button", onclick, "aria-label": description, title: description };
    return h("button.chip", attributes, h("s", {}, correction.label), createIcon("undo"));
  });
  const addTag = createChangeHandler(() => openAddTagDialog(id));
  const addButton = createButton("Add a tag", addTag, "plus", "button.chip");
  return h("div.chips.corrections", {}, chips, addButton);
}

function undoCorrection({ picture_id: pictureId, concept }) {
  return sendCommand("DELETE", `pictures/${pictureId}/corrections`, { tag: concept });
}

/** Ask for a tag, suggesting the concepts that complete it, and add it to the picture `id`. */
function openAddTagDialog(id) {
  const submit = (tag) =>
    sendChange("POST", `pictures/${id}/corrections`, { tag, is_present: true });
  const input = openTextDialog({ title: "Add a tag", label: "Tag", action: "Add", submit });
  const suggestionList = h("datalist", { id: "tag-suggestions" });
  input.after(suggestionList);
  input.setAttribute("list", suggestionList.id);
  input.addEventListener("input", async () => {
    const prefix = input.value;
    const concepts = prefix ? await getJson("concepts", { prefix }).catch(() => []) : [];
    const options = concepts.map(({ label }) => h("option", { value: label }));
    if (prefix === input.value) setChildren(suggestionList, options);
  });
}

/** Return a click handler for `action`, which keeps the focus when its button is rendered anew. */
function createChangeHandler(action) {
  return (event) => {
    if (event.detail > 1) return; // the first click has moved another button under the pointer
    event.currentTarget.closest(".info-panel").focus({ preventScroll: true });
    reportFailure(action);
  };
}
