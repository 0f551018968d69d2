// Saving the current search, and the list of saved searches.

import { fetchSavedSearchUrl, getSearchBody } from "./albums-api.js";
import { createIcon, createIconButton, h, reportFailure, showToast } from "./dom.js";
import { formatCondition } from "./format.js";
import { sendChange } from "./people-api.js";
import { openDeleteDialog, openTextDialog } from "./prompt-dialogs.js";
import { navigateTo, routeState } from "./router.js";

const MAX_SUGGESTED_NAME_LENGTH = 80;

/** Ask for a name, and save the current search under it. */
export function openSaveSearchDialog() {
  const search = getSearchBody();
  const suggestedName = describeSearch({ ...routeState, text: routeState.q });

  async function submit(name) {
    const savedSearch = await sendChange("POST", "searches", { name, search });
    showToast(`Saved “${savedSearch.name}”. It is under Albums.`);
  }

  const value = suggestedName.slice(0, MAX_SUGGESTED_NAME_LENGTH);
  openTextDialog({ title: "Save this search", value, submit });
}

/** Return a list item that runs, renames or deletes a saved search. */
export function createSavedSearchItem({ id, name, options }) {
  const path = `searches/${id}`;
  const runSearch = () => reportFailure(async () => navigateTo(await fetchSavedSearchUrl(id)));
  const renameSearch = () =>
    openTextDialog({
      title: "Rename the saved search",
      value: name,
      submit: (newName) => sendChange("PATCH", path, { name: newName }),
    });
  const deleteSearch = () =>
    openDeleteDialog(name, "No picture is deleted.", () => sendChange("DELETE", path));
  const description = describeSearch(options);
  return h(
    "li.saved-search",
    { "data-id": id },
    h(
      "button.run",
      { type: "button", onclick: runSearch, "aria-label": `Run ${name}` },
      createIcon("search"),
      h("span", {}, name, description !== name && h("small", {}, description)),
    ),
    createIconButton(`Rename ${name}`, renameSearch, "edit"),
    createIconButton(`Delete ${name}`, deleteSearch, "trash"),
  );
}

function describeSearch({ text, where = [], like, vectors, relevant = [] }) {
  const example = (like || vectors || relevant.length > 0) && "similar pictures";
  return [text, ...where.map(formatCondition), example].filter(Boolean).join(", ");
}
