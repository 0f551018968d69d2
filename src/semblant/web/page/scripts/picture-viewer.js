// The large picture or video of the detail dialog, and its overlays.

import { buildPreviewUrl, getJson } from "./api.js";
import { enableBoxDragging } from "./boxes.js";
import { h, setChildren } from "./dom.js";
import {
  createFaceBox,
  createMask,
  createMatchBox,
  createObjectBox,
  createTextLine,
} from "./overlays.js";
import { RegionLayer } from "./region-layer.js";
import { searchSimilar } from "./tile.js";
import { VideoPlayer } from "./video-player.js";
import { ZoomController } from "./zoom.js";

const MAX_OVERLAY_TIME_ERROR_SECONDS = 0.25;
const LIVE_VIDEO_SUFFIX = /\.(mov|mp4|mp)$/i;
const OVERLAY_FACTORIES = {
  masks: createMask,
  text: createTextLine,
  objects: createObjectBox,
  match: createMatchBox,
  faces: createFaceBox,
};

/** Displays a picture or a video in `element`. Dragging a box on it searches for that part. */
export class PictureViewer {
  zoom = null; // the ZoomController of a still picture, after `activate`
  player = null; // the VideoPlayer of a video
  #frame = h("div.picture-frame");
  #stage = h("div.stage", {}, this.#frame);
  element = h("div.viewport", {}, this.#stage);
  #overlays = new Map(
    Object.keys(OVERLAY_FACTORIES).map((name) => [name, h(`div.overlay.${name}`)]),
  );
  #timesByElement = new Map(); // the moment to which each overlay element of a video belongs
  #livePlayback = null; // the AbortController of a Live Photo's playback
  #masksPromise = null;
  #regionLayer = null;
  #isDragMode = false;

  /** `picture` is a video if it has a `duration`. Its `box`, if any, matched the search. */
  constructor(picture, altText, signal) {
    this.picture = picture;
    if (picture.duration != null && !picture.offline) {
      this.player = new VideoPlayer(picture, () => this.#showOverlaysOfMoment(), signal);
    }
    setChildren(
      this.#frame,
      createPreview(picture, undefined, ""), // cached, and visible until the large preview loads
      this.player?.element ?? (!picture.offline && createPreview(picture, "large", altText)),
      [...this.#overlays.values()],
    );
    this.#frame.style.setProperty("--aspect-ratio", picture.width / picture.height);
    if (picture.box) this.showOverlay("match", [picture]);
    // Outside drag mode, a finger swipes, and a mouse pans a zoomed picture or controls a video.
    const canStart = ({ pointerType }) =>
      this.#isDragMode || !(pointerType === "touch" || this.player || this.zoom?.isZoomed);
    const searchPart = (box) => searchSimilar(this.currentPicture, box);
    enableBoxDragging(this.#frame, picture, searchPart, { canStart });
  }

  /** The picture, with the `time` of the frame on display if it is a video. */
  get currentPicture() {
    return this.player ? { ...this.picture, time: this.player.time } : this.picture;
  }

  /** Whether the picture is a Live Photo whose video can be played. */
  get hasLiveVideo() {
    const { offline, companions } = this.picture;
    return !offline && companions.some((path) => LIVE_VIDEO_SUFFIX.test(path));
  }

  /** Play a Live Photo's video once, from its start, over the still. `signal` stops it. */
  playLiveVideo(signal) {
    this.#livePlayback?.abort();
    const playback = new AbortController();
    this.#livePlayback = playback;
    const playbackSignal = AbortSignal.any([signal, playback.signal]);
    const { element } = new VideoPlayer(this.picture, () => {}, playbackSignal);
    element.controls = false;
    element.addEventListener("ended", () => playback.abort());
    playbackSignal.addEventListener("abort", () => element.remove());
    this.#frame.append(element);
  }

  /** Enable zooming until `signal` aborts. Call it once `element` is in the document. */
  activate(signal) {
    if (this.player) return;
    if (!this.picture.offline) {
      this.#regionLayer = new RegionLayer(this.picture, this.element, signal);
      this.#overlays.get("masks").before(this.#regionLayer.element);
    }
    this.zoom = new ZoomController(this.#stage, this.picture, () => this.#handleZoom(), signal);
  }

  /** Make a drag draw a box even on a zoomed picture or a video, or stop that. */
  setDragMode(isOn) {
    this.#isDragMode = isOn;
    this.zoom?.setPanEnabled(!isOn);
    if (isOn) this.player?.pause();
  }

  /**
   * Draw `items` as the overlay `name`, a key of OVERLAY_FACTORIES, and return their elements.
   * On a video, an item is visible only while playback is paused at its `time`.
   */
  showOverlay(name, items) {
    const elements = items.map((item) => {
      const element = OVERLAY_FACTORIES[name](item, this.picture);
      if (item.time != null) this.#timesByElement.set(element, item.time);
      return element;
    });
    setChildren(this.#overlays.get(name), elements);
    this.#showOverlaysOfMoment();
    return elements;
  }

  /**
   * Fetch and draw the masks of the picture's objects, or of its regions if it has no objects.
   * The server needs seconds to compute them, so calls share one request, until that fails.
   */
  loadMasks(signal) {
    this.#masksPromise ??= this.#fetchAndDrawMasks(signal).catch((error) => {
      this.#masksPromise = null;
      throw error;
    });
    return this.#masksPromise;
  }

  async #fetchAndDrawMasks(signal) {
    const description = await getJson(`pictures/${this.picture.id}/description`, {}, signal);
    this.showOverlay(
      "masks",
      description.objects.length ? description.objects : description.regions,
    );
  }

  #showOverlaysOfMoment() {
    const time = this.currentPicture.time ?? 0;
    for (const [element, itemTime] of this.#timesByElement) {
      const isOtherMoment = Math.abs(itemTime - time) > MAX_OVERLAY_TIME_ERROR_SECONDS;
      element.hidden = isOtherMoment || Boolean(this.player?.isPlaying);
    }
  }

  #handleZoom() {
    const { isZoomed } = this.zoom;
    this.element.classList.toggle("zoomed", isZoomed);
    this.#regionLayer?.scheduleUpdate(isZoomed);
  }
}

/** Return a preview image, which removes itself if it fails to load. */
function createPreview(picture, size, alt) {
  const onerror = (event) => event.target.remove();
  return h("img", { src: buildPreviewUrl(picture, size), alt, onerror });
}
