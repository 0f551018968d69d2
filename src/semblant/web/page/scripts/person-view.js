// The view of one person: the name, the merges, and the faces, which the user can correct.

import { getJson } from "./api.js";
import {
  createButton,
  createContentUpdater,
  createErrorNotice,
  createIconButton,
  createLinkButton,
  h,
  reportFailure,
  setChildren,
} from "./dom.js";
import { formatCount, formatDuration } from "./format.js";
import { PagedGrid } from "./paged-grid.js";
import {
  buildFaceUrl,
  buildPersonSearchUrl,
  moveFace,
  setPeopleHidden,
  unmergePeople,
} from "./people-api.js";
import { openFaceDialog, openNameDialog } from "./people-dialogs.js";
import { buildUrl, getDetailLinkAttributes, routeState } from "./router.js";
import { statusEvents } from "./status.js";
import { createRetryingImage } from "./tile.js";

/** Render the URL's person in `container`, and follow changes until `signal` aborts. */
export function renderPersonView(container, signal) {
  const path = `people/${encodeURIComponent(routeState.person)}`;
  const headerSlot = h("div");
  const updateHeader = createContentUpdater(headerSlot);
  const faceGrid = new PagedGrid({
    label: "Faces",
    path: `${path}/faces`,
    aspectRatio: 1,
    createTile: createFaceTile,
    signal,
  });

  async function loadHeader() {
    try {
      updateHeader(createHeader(await getJson(path, {}, signal)));
    } catch (error) {
      if (signal.aborted) return;
      updateHeader(createErrorNotice("This person cannot be shown", error, createPeopleLink()));
    }
  }

  setChildren(container, h("div.person-view", {}, headerSlot, faceGrid.elements));
  statusEvents.addEventListener("contentchange", loadHeader, { signal });
  statusEvents.addEventListener("reconnect", loadHeader, { signal });
  loadHeader();
}

function createPeopleLink() {
  return createLinkButton("All people", buildUrl({ view: "people" }));
}

function createHeader(person) {
  const { id, name, hidden, merged_ids: mergedIds } = person;
  const toggleHidden = () => reportFailure(() => setPeopleHidden([id], !hidden));
  const undoMerges = () => reportFailure(() => unmergePeople(mergedIds));
  const buttons = [
    name && h("a.primary-button", { href: buildPersonSearchUrl(name) }, "Show the pictures"),
    name
      ? createButton("Rename or merge", () => openNameDialog(person))
      : createButton("Add a name", () => openNameDialog(person), null, "button.primary-button"),
    createButton(hidden ? "Show again" : "Hide", toggleHidden),
    mergedIds.length > 0 &&
      createButton(`Undo ${formatCount(mergedIds.length, "merge")}`, undoMerges),
    createPeopleLink(),
  ];
  const pictureCount = formatCount(person.picture_ids.length, "picture");
  return h(
    "header.person-header",
    {},
    h("img.avatar", { src: buildFaceUrl(person.face_id), alt: "" }),
    h("h1", {}, name ?? "Unnamed person"),
    h("p.muted", {}, hidden ? `${pictureCount}, hidden` : pictureCount),
    h("div.row", {}, buttons),
  );
}

function createFaceTile(face) {
  const removeFace = () => reportFailure(() => moveFace(face, null));

  function handleKeyDown(event) {
    if (event.key === "Delete") removeFace();
    else if (event.key === "n") openFaceDialog(face);
    else return;
    event.preventDefault();
  }

  const linkAttributes = {
    ...getDetailLinkAttributes({ id: face.picture_id, time: face.time }),
    "aria-label": "Open the picture",
    onkeydown: handleKeyDown,
  };
  return h(
    "div.face-tile",
    { role: "listitem" },
    h("a.thumbnail", linkAttributes, createRetryingImage(buildFaceUrl(face.id), "", "")),
    face.time != null && h("span.badge", {}, formatDuration(face.time)),
    h(
      "div.row",
      {},
      createIconButton("Move to another person", () => openFaceDialog(face), "person", {
        tabindex: -1,
      }),
      createIconButton("Not this person", removeFace, "close", { tabindex: -1 }),
    ),
  );
}
