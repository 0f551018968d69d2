// The viewer's buttons for zooming, and for showing and hiding each overlay.

import {
  createIcon,
  createIconButton,
  createSpinner,
  getElement,
  h,
  setChildren,
  showToast,
} from "./dom.js";

const MASK_LOAD_DELAY_MS = 400;
const MIN_DESKTOP_WIDTH_PX = 820; // the breakpoint of the style sheets
// Whether each overlay is shown until the user chooses. The choice is kept in localStorage.
const OVERLAY_DEFAULTS = {
  match: true,
  text: true,
  faces: true,
  boxes: innerWidth >= MIN_DESKTOP_WIDTH_PX,
};

const dialog = getElement("detail");
for (const [name, isShown] of Object.entries(OVERLAY_DEFAULTS)) {
  dialog.classList.toggle(`show-${name}`, JSON.parse(localStorage.getItem(name)) ?? isShown);
}

/** Return the controls of `viewer`, and load its masks if they are on, until `signal` aborts. */
export function createViewerControls(viewer, signal) {
  const spinnerSlot = h("span");
  const isStill = viewer.picture.duration == null;

  async function loadMasksIfShown() {
    if (!isStill || !dialog.classList.contains("show-masks")) return;
    setChildren(spinnerSlot, createSpinner("Outlining…"));
    try {
      await viewer.loadMasks(signal);
    } catch (error) {
      if (signal.aborted) return;
      showToast(error.message);
      if (dialog.classList.contains("show-masks")) masksToggle.click(); // the next click retries
    } finally {
      setChildren(spinnerSlot);
    }
  }

  function handleDragMode(isOn) {
    viewer.setDragMode(isOn);
    if (isOn) showToast("Drag a box on the picture.");
  }

  // The delay keeps quick paging through pictures from queuing model work on the server.
  const maskTimer = setTimeout(loadMasksIfShown, MASK_LOAD_DELAY_MS);
  signal.addEventListener("abort", () => clearTimeout(maskTimer));
  dialog.classList.remove("drag-mode");
  const masksToggle = createToggle("Masks", "masks", "show-masks", loadMasksIfShown);
  return h(
    "div.row",
    {},
    spinnerSlot,
    viewer.hasLiveVideo &&
      createIconButton("Play the Live Photo", () => viewer.playLiveVideo(signal), "play"),
    !viewer.player && [
      createIconButton("Zoom out", () => viewer.zoom.zoomOut(), "zoom-out", { id: "zoom-out" }),
      createIconButton("Zoom in", () => viewer.zoom.zoomIn(), "zoom-in", { id: "zoom-in" }),
    ],
    createOverlayToggle("Match", "match"),
    createOverlayToggle("Text", "text"),
    createOverlayToggle("Faces", "faces"),
    createOverlayToggle("Boxes", "boxes"),
    isStill && masksToggle,
    createToggle("Search a part", "part", "drag-mode", handleDragMode),
  );
}

/** Return the toggle of the overlay `name`. The style sheet hides it if that overlay is empty. */
function createOverlayToggle(label, name) {
  return createToggle(label, name, `show-${name}`, (isOn) => localStorage.setItem(name, isOn));
}

/**
 * Return a button that toggles `className` on the dialog and then calls `onToggle(isOn)`.
 * The class is on the dialog so that it persists from one picture to the next.
 */
function createToggle(label, iconName, className, onToggle) {
  function toggleClass() {
    const isOn = dialog.classList.toggle(className);
    button.ariaPressed = isOn;
    onToggle(isOn);
  }

  const attributes = { id: `toggle-${className}`, "aria-label": label, title: label };
  const button = h(
    "button.secondary-button",
    { ...attributes, type: "button", onclick: toggleClass },
    createIcon(iconName),
    h("span", {}, label),
  );
  button.ariaPressed = dialog.classList.contains(className);
  return button;
}
