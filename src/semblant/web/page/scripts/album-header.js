// The name and the actions of the album whose pictures the results view shows.

import { openDeleteAlbumDialog, openRenameAlbumDialog } from "./album-dialogs.js";
import { fetchAlbum, findAlbumCondition, isBrowsingAlbum } from "./albums-api.js";
import { buildApiUrl } from "./api.js";
import {
  createButton,
  createIcon,
  createIconButton,
  createNotice,
  h,
  reportFailure,
} from "./dom.js";
import { parseAlbumName } from "./format.js";
import { buildSearchUrl, buildUrl, navigateTo, routeState } from "./router.js";

/** Return the header of the album that the URL selects, or null if it selects none. */
export function createAlbumHeader() {
  const condition = findAlbumCondition();
  if (!condition) return null;
  const name = parseAlbumName(condition);
  const albumsUrl = buildUrl({ view: "albums" });
  const withAlbum = (action) => () => reportFailure(() => fetchAlbum(name).then(action));
  const renameAlbum = (album) => openRenameAlbumDialog(album, showRenamedAlbum);
  const downloadAlbum = ({ id }) =>
    h("a", { href: buildApiUrl(`albums/${id}/download`), download: true }).click();
  const deleteAlbum = (album) =>
    openDeleteAlbumDialog(album, () => navigateTo(albumsUrl, { replace: true }));

  function showRenamedAlbum(album) {
    const where = routeState.where.map((each) => (each === condition ? album.condition : each));
    navigateTo(buildSearchUrl({ where }), { replace: true });
  }

  const backAttributes = { href: albumsUrl, "aria-label": "All albums", title: "All albums" };
  return h(
    "div.album-header",
    {},
    h("a.icon-button", backAttributes, createIcon("left")),
    h("h2", {}, name),
    createButton("Download all", withAlbum(downloadAlbum), "download"),
    createIconButton("Rename the album", withAlbum(renameAlbum), "edit"),
    createIconButton("Delete the album", withAlbum(deleteAlbum), "trash"),
  );
}

/** Return the notice for results without a match if they are a whole album, or else null. */
export function createEmptyAlbumNotice() {
  if (!isBrowsingAlbum()) return null;
  const advice = h("p", {}, "Select pictures anywhere, and choose Add to album.");
  const notice = createNotice("album", "This album is empty", advice);
  fetchAlbum(parseAlbumName(findAlbumCondition())).catch(({ message }) =>
    notice.replaceWith(createNotice("album", message)),
  );
  return notice;
}
