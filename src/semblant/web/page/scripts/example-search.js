// Search by example: uploading a picked, dropped or pasted file, and showing the example above
// the results.

import { buildPreviewUrl, getJson, sendData } from "./api.js";
import { enableBoxDragging, positionBox } from "./boxes.js";
import { createButton, getElement, h, openModal, setChildren, showToast } from "./dom.js";
import { getFileName } from "./format.js";
import { buildCurrentUrl, buildSearchUrl, buildUrl, navigateTo, routeState } from "./router.js";

const MAX_UPLOAD_BYTES = 100e6;

const fileInput = getElement("file-input");
const dropOverlay = getElement("drop-overlay");

/** Return the URL of the current search without its example. */
export function buildUrlWithoutExample() {
  return buildSearchUrl({ like: "", time: "", box: "", method: "", keep: "" });
}

/** Return a card for the current search's example. It is filled when the picture's size arrives. */
export function createExampleCard() {
  const { like, time, box } = routeState;
  const card = h("section.example", { "aria-label": "Example" });
  const collection = like.startsWith("u") ? "uploads" : "pictures";
  getJson(`${collection}/${encodeURIComponent(like)}`).then(
    (details) => {
      const picture = { ...details, time };
      setChildren(card, createExampleFrame(picture, box, searchByBox), createCaption(picture, box));
    },
    () => card.remove(), // the search fails too, and reports the error
  );
  return card;
}

/** Return the preview of `picture`, on which `box` is outlined and a new box can be dragged. */
function createExampleFrame(picture, box, onBoxDrawn, previewSize) {
  const image = h("img", { src: buildPreviewUrl(picture, previewSize), alt: "The example" });
  const outline = box && positionBox(h("div.box.query-box"), box.split(",").map(Number), picture);
  const frame = h("div.picture-frame.drawable", {}, image, outline);
  frame.style.setProperty("--aspect-ratio", picture.width / picture.height);
  enableBoxDragging(frame, picture, onBoxDrawn);
  return frame;
}

/** Open a dialog with `picture` at full size, on which the user drags the part to search for. */
function openPartDialog(picture, box) {
  function handleBoxDrawn(newBox) {
    dialog.close();
    searchByBox(newBox);
  }

  const frame = createExampleFrame(picture, box, handleBoxDrawn, "large");
  const dialog = openModal("Drag a box around the part", frame);
  dialog.classList.add("part-dialog");
}

/** Return the checkbox that makes new words add to the example, instead of replacing it. */
function createKeepCheckbox() {
  const onchange = ({ target }) =>
    navigateTo(buildCurrentUrl({ keep: target.checked ? 1 : "" }), { replace: true });
  const checkbox = h("input", { type: "checkbox", checked: Boolean(routeState.keep), onchange });
  return h("label.checkbox", {}, checkbox, "Keep this example when I type new words");
}

/** Return the example's heading, and the controls that change or remove it and its `box`. */
function createCaption(picture, box) {
  const name = picture.path ? getFileName(picture.path) : "your picture";
  const buttons = [
    createButton("Search a part", () => openPartDialog(picture, box), "part"),
    box && createButton("Whole picture", () => searchByBox(""), "picture"),
    createButton("Remove", () => navigateTo(buildUrlWithoutExample()), "close"),
  ];
  return h(
    "div",
    {},
    h("h2", {}, box ? `Like a part of ${name}` : `Like ${name}`),
    createKeepCheckbox(),
    h("div.row", {}, buttons),
  );
}

function searchByBox(box) {
  navigateTo(buildSearchUrl({ box }));
}

/** Upload `file` and search by it, unless the user navigates elsewhere during the upload. */
async function searchByFile(file) {
  if (file.size > MAX_UPLOAD_BYTES) {
    showToast(`${file.name} is larger than the limit of 100 MB.`);
    return;
  }
  document.body.ariaBusy = "true";
  try {
    const initialState = routeState;
    const { id } = await sendData("POST", "uploads", file);
    if (routeState === initialState) navigateTo(buildUrl({ like: id, method: routeState.method }));
  } catch (error) {
    showToast(error.message);
  } finally {
    document.body.ariaBusy = null;
  }
}

getElement("pick-file").addEventListener("click", () => fileInput.click());
fileInput.addEventListener("change", () => {
  if (fileInput.files.length) searchByFile(fileInput.files[0]);
  fileInput.value = "";
});

addEventListener("paste", (event) => {
  const [file] = event.clipboardData.files;
  // Office programs put an image of copied text on the clipboard, along with the text.
  if (!file || event.clipboardData.types.includes("text/rtf")) return;
  event.preventDefault();
  searchByFile(file);
});

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  dropOverlay.hidden = false;
});
dropOverlay.addEventListener("dragleave", () => {
  dropOverlay.hidden = true;
});
addEventListener("drop", (event) => {
  const [file] = event.dataTransfer.files;
  dropOverlay.hidden = true;
  if (!file) return;
  event.preventDefault();
  searchByFile(file);
});
