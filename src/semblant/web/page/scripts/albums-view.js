// The view of all albums and saved searches.

import { createAlbumCover } from "./album-dialogs.js";
import { buildAlbumUrl } from "./albums-api.js";
import { getJson } from "./api.js";
import {
  createButton,
  createContentUpdater,
  createErrorNotice,
  createNotice,
  h,
  setChildren,
} from "./dom.js";
import { formatCount } from "./format.js";
import { sendChange } from "./people-api.js";
import { openTextDialog } from "./prompt-dialogs.js";
import { createSavedSearchItem } from "./saved-searches.js";
import { libraryStatus, statusEvents } from "./status.js";

/** Render the albums and saved searches in `container`, and update them until `signal` aborts. */
export function renderAlbumsView(container, signal) {
  const contentSlot = h("div");
  const updateContent = createContentUpdater(contentSlot);
  let latestRequest = null;

  async function refreshContent() {
    const paths = ["albums", "searches"];
    const request = Promise.all(paths.map((path) => (libraryStatus ? getJson(path) : [])));
    latestRequest = request;
    const content = await request.then(createContent, (error) =>
      createErrorNotice("The albums cannot be shown", error, createButton("Retry", refreshContent)),
    );
    if (request === latestRequest) updateContent(content);
  }

  const createAlbum = () =>
    openTextDialog({
      title: "New album",
      action: "Create",
      submit: (name) => sendChange("POST", "albums", { name }),
    });
  const newAlbumButton = createButton("New album", createAlbum, "plus");
  const header = h("header.view-header", {}, h("h1", {}, "Albums"), newAlbumButton);
  setChildren(container, header, contentSlot);
  statusEvents.addEventListener("contentchange", refreshContent, { signal });
  statusEvents.addEventListener("reconnect", refreshContent, { signal });
  refreshContent();
}

function createContent([albums, savedSearches]) {
  const albumList = albums.length
    ? h("ul.album-grid", { "aria-label": "Albums" }, albums.map(createAlbumCard))
    : createNotice("album", "No albums yet", h("p", {}, "Select pictures, then Add to album."));
  const searchList = savedSearches.length
    ? h("ul", {}, savedSearches.map(createSavedSearchItem))
    : h("p.muted", {}, "Save a search above its results. It then finds new pictures too.");
  const title = "Saved searches";
  const searchSection = h("section", { "aria-label": title }, h("h2", {}, title), searchList);
  return h("div.albums", {}, albumList, searchSection);
}

function createAlbumCard(album) {
  const link = h(
    "a",
    { href: buildAlbumUrl(album), title: album.name },
    createAlbumCover(album),
    h("strong", {}, album.name),
    h("small", {}, formatCount(album.picture_count, "picture")),
  );
  return h("li", {}, link);
}
