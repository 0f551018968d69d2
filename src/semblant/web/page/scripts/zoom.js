// Zooming and panning in the viewer, by wheel, pinch, drag, double click and keys.

import Panzoom from "../vendor/panzoom/panzoom.es.js";

const MIN_ZOOMED_SCALE = 1.01;
const MIN_DOUBLE_CLICK_SCALE = 2;
const MAX_MAGNIFICATION = 4; // of the original's pixels, or of the fitted picture if that is larger
const ZOOM_STEP = 0.6; // the natural logarithm of one key press's factor
const PAN_STEP_PX = 120;
const PAN_DIRECTIONS = {
  ArrowLeft: [1, 0],
  ArrowRight: [-1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};

/** Zooms and pans a stage, which fills its parent and has a picture's frame at its centre. */
export class ZoomController {
  #panzoom;
  #stage;
  #picture;

  /**
   * `stage` must be in the document. `onChange()` is called after each change has been rendered.
   * `signal` removes the listeners.
   */
  constructor(stage, picture, onChange, signal) {
    this.#stage = stage;
    this.#picture = picture;
    this.#panzoom = Panzoom(stage, {
      contain: "outside",
      cursor: "",
      minScale: 1,
      maxScale: MAX_MAGNIFICATION * Math.max(1, this.#originalScale),
      step: ZOOM_STEP,
      handleStartEvent: () => {}, // the default would keep the event from dragging a box
      setTransform: resizeStage,
    });
    signal.addEventListener("abort", () => this.#panzoom.destroy());
    stage.addEventListener("panzoomchange", onChange);
    stage.addEventListener("wheel", this.#panzoom.zoomWithWheel, { passive: false });
    this.#enableDoubleClick();
  }

  get isZoomed() {
    return this.#panzoom.getScale() > MIN_ZOOMED_SCALE;
  }

  /** The scale at which a pixel of the original is one CSS pixel. */
  get #originalScale() {
    const { clientWidth, clientHeight } = this.#stage.parentElement;
    return Math.max(this.#picture.width / clientWidth, this.#picture.height / clientHeight);
  }

  zoomIn() {
    this.#panzoom.zoomIn({ animate: false });
  }

  zoomOut() {
    this.#panzoom.zoomOut({ animate: false });
  }

  /** Stop a drag from panning, so that it can draw a box, or let it pan again. */
  setPanEnabled(isEnabled) {
    this.#panzoom.setOptions({ disablePan: !isEnabled });
  }

  /** Act on the keyboard event's `key`, and return whether it was one for zooming or panning. */
  handleKey(key) {
    if (key === "z") this.zoomIn();
    else if (key === "Z") this.zoomOut();
    else if (key === "0") this.#panzoom.zoom(1);
    else if (key === "1") this.#panzoom.zoom(this.#originalScale);
    else if (PAN_DIRECTIONS[key] && this.isZoomed) this.#panByStep(PAN_DIRECTIONS[key]);
    else return false;
    return true;
  }

  #panByStep([directionX, directionY]) {
    const distance = PAN_STEP_PX / this.#panzoom.getScale();
    this.#panzoom.pan(directionX * distance, directionY * distance, { relative: true });
  }

  #enableDoubleClick() {
    let hasFirstClick = false; // a double click on a tile ends on the stage
    this.#stage.addEventListener("click", ({ detail }) => {
      hasFirstClick ||= detail === 1;
    });
    this.#stage.addEventListener("dblclick", (event) => {
      if (!hasFirstClick) return;
      const zoomedScale = Math.max(MIN_DOUBLE_CLICK_SCALE, this.#originalScale);
      this.#panzoom.zoomToPoint(this.isZoomed ? 1 : zoomedScale, event);
    });
  }
}

/** Give `stage` the bounds that Panzoom's transform would, so that labels keep their size. */
function resizeStage(stage, { x, y, scale }) {
  const getOffset = (translation) => `calc(${50 * (1 - scale)}% + ${translation * scale}px)`;
  const size = `${100 * scale}%`;
  Object.assign(stage.style, { left: getOffset(x), top: getOffset(y), width: size, height: size });
}
