// The dialogs that add pictures to an album, and that rename or delete one.

import { addToAlbum, isSameName } from "./albums-api.js";
import { buildPreviewUrl, getJson } from "./api.js";
import { createIcon, h, reportFailure, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { sendChange } from "./people-api.js";
import { openDeleteDialog, openFormDialog, openTextDialog } from "./prompt-dialogs.js";

/** Return the cover picture of `album`, or a placeholder if it is empty. */
export function createAlbumCover({ cover_id: id }) {
  const image = id && h("img", { src: buildPreviewUrl({ id }), alt: "", loading: "lazy" });
  return h("span.album-cover", {}, image || createIcon("album"));
}

/**
 * Ask for an existing or a new album, and add `pictures`, which has `ids` or a `search`, to it.
 * `description` names the pictures, as in "3 pictures". `onAdd` runs afterwards.
 */
export async function openAddToAlbumDialog(pictures, description, onAdd) {
  let albums;
  if (!(await reportFailure(async () => (albums = await getJson("albums"))))) return;
  const input = h("input", { maxlength: 200, autocomplete: "off", oninput: renderChoices });
  const choiceList = h("div.album-choices");

  /** List the albums that contain the typed name. Enter chooses the first button. */
  function renderChoices() {
    const name = input.value.trim();
    const namesake = albums.find((album) => isSameName(album.name, name));
    const otherAlbums = albums.filter(
      (album) => album !== namesake && album.name.toLowerCase().includes(name.toLowerCase()),
    );
    const newAlbumButton = h(
      "button",
      {},
      h("span.album-cover", {}, createIcon("plus")),
      h("span", {}, `New album “${name}”`),
    );
    const firstChoice = namesake ? createChoice(namesake) : name && newAlbumButton;
    setChildren(choiceList, firstChoice, otherAlbums.map(createChoice));
  }

  function createChoice(album) {
    const count = h("small", {}, formatCount(album.picture_count, "picture"));
    const label = h("span", {}, album.name);
    return h("button", { value: album.id }, createAlbumCover(album), label, count);
  }

  async function addPictures({ submitter }) {
    let album = albums.find(({ id }) => id === Number(submitter?.value));
    if (!album) {
      album = await sendChange("POST", "albums", { name: input.value });
      albums.push(album); // a retry after a failure must not create it again
      renderChoices();
    }
    await addToAlbum(album, pictures);
    onAdd?.();
  }

  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !input.value.trim()) event.preventDefault();
  });
  renderChoices();
  const label = h("label", {}, albums.length ? "Find or name an album" : "Name an album", input);
  openFormDialog(`Add ${description} to an album`, addPictures, label, choiceList);
}

/** Ask for a new name for `album`. `onRename` gets the renamed album. */
export function openRenameAlbumDialog(album, onRename) {
  const submit = (name) => sendChange("PATCH", `albums/${album.id}`, { name }).then(onRename);
  openTextDialog({ title: "Rename the album", value: album.name, submit });
}

/** Ask whether to delete `album`. `onDelete` runs afterwards. */
export function openDeleteAlbumDialog(album, onDelete) {
  openDeleteDialog(album.name, "Its pictures stay in the library.", () =>
    sendChange("DELETE", `albums/${album.id}`).then(onDelete),
  );
}
