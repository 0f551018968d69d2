// Playback of a video, with the browser's own controls.

import { buildApiUrl, buildPreviewUrl } from "./api.js";
import { h, showToast } from "./dom.js";

const MIN_REMAINING_SECONDS = 0.5; // a stream that starts later may have no frame

/** Plays a video from its `time`. If the browser lacks its codec, the server transcodes it. */
export class VideoPlayer {
  #id;
  #startTime;
  #isTranscoded = false;

  /** `onChange()` is called when playback starts, pauses or seeks. `signal` ends the download. */
  constructor(video, onChange, signal) {
    this.#id = video.id;
    this.#startTime = video.time ?? 0;
    this.element = h("video", {
      controls: true,
      autoplay: true,
      playsinline: true,
      poster: buildPreviewUrl(video, "large"),
      "aria-label": "Video",
    });
    // The transcoded stream cannot seek, so a slider requests another from a new start.
    this.seekSlider = h("input.seek-slider", {
      type: "range",
      max: video.duration,
      step: "any",
      hidden: true,
      "aria-label": "Position in the video",
      onchange: () =>
        this.#playTranscoded(
          Math.min(this.seekSlider.value, video.duration - MIN_REMAINING_SECONDS),
        ),
    });
    this.element.addEventListener("timeupdate", () => {
      if (!this.seekSlider.matches(":active")) this.seekSlider.value = this.time;
    });
    for (const eventType of ["play", "pause", "seeked"]) {
      this.element.addEventListener(eventType, onChange, { signal });
    }
    this.element.addEventListener("error", () => this.#handleFailure(), { signal });
    // A browser that can decode only the sound reports no error.
    const checkPicture = () => this.element.videoWidth || this.#handleFailure();
    this.element.addEventListener("loadedmetadata", checkPicture, { signal });
    signal.addEventListener("abort", () => {
      this.element.removeAttribute("src");
      this.element.load();
    });
    this.#loadSource();
  }

  /** The moment on display, in seconds from the start of the file. */
  get time() {
    if (!this.element.readyState) return this.#startTime;
    return this.element.currentTime + (this.#isTranscoded ? this.#startTime : 0);
  }

  get isPlaying() {
    return !this.element.paused;
  }

  pause() {
    this.element.pause();
  }

  /** Pause at `time`, in seconds. */
  showMoment(time) {
    this.element.autoplay = false;
    this.pause();
    this.#startTime = time;
    if (this.#isTranscoded) this.#loadSource();
    else this.element.currentTime = time;
  }

  #loadSource() {
    const path = `pictures/${this.#id}/video`;
    this.element.src = this.#isTranscoded
      ? buildApiUrl(path, { transcode: true, start: this.#startTime })
      : `${buildApiUrl(path)}#t=${this.#startTime}`;
  }

  #handleFailure() {
    if (this.#isTranscoded) {
      showToast("This video cannot be played here. Download it to watch it.");
      return;
    }
    this.#playTranscoded(this.time || this.#startTime);
  }

  #playTranscoded(startTime) {
    this.#startTime = Math.max(0, startTime);
    this.#isTranscoded = true;
    this.seekSlider.hidden = false;
    this.seekSlider.value = this.#startTime;
    this.#loadSource();
  }
}
