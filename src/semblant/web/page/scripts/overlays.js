// The elements that the viewer draws over a picture. Each is positioned by its box in `picture`.

import { positionBox } from "./boxes.js";
import { h } from "./dom.js";
import { formatPercent } from "./format.js";
import { buildPersonUrl } from "./people-api.js";

const TEXT_HEIGHT_RATIO = 0.8; // of the font size to the height of a line's box
const MIN_LABELLED_HEIGHT_RATIO = 0.3; // of the match's box to the picture
const MEASURING_FONT_SIZE_PX = 100;

const measuringContext = h("canvas").getContext("2d");
measuringContext.font = `${MEASURING_FONT_SIZE_PX}px sans-serif`;

/** Set `--hue` on `element` to a hash of `label`, so that a label always has the same colour. */
export function setLabelColour(element, label) {
  const hue = [...label].reduce(
    (hash, character) => (hash * 31 + character.codePointAt(0)) % 360,
    7,
  );
  element.style.setProperty("--hue", hue);
}

/** Return the outline of the part that matched the search. */
export function createMatchBox({ box, boxLabel = "Best match" }, picture) {
  // A label would cover a line of text or a face.
  const hasRoomForLabel = box[3] - box[1] > MIN_LABELLED_HEIGHT_RATIO * picture.height;
  const label = hasRoomForLabel && h("span", {}, boxLabel);
  return positionBox(h("div.box", {}, label), box, picture);
}

/** Return the labelled outline of an object. */
export function createObjectBox({ label, confidence, source, box }, picture) {
  const caption = source === "given" ? label : `${label} ${formatPercent(confidence)}`;
  const element = h("div.box", {}, h("span", {}, caption));
  const hasSpaceAbove = box[1] > picture.height / 12;
  element.classList.toggle("label-above", hasSpaceAbove);
  setLabelColour(element, label);
  return positionBox(element, box, picture);
}

/** Return the tinted mask of an object or a region. */
export function createMask({ label, box, mask }, picture) {
  const element = h("div.mask", { title: label });
  element.style.maskImage = `url(${mask})`;
  setLabelColour(element, label);
  return positionBox(element, box, picture);
}

/** Return the outline of a face, with any name as a link to that person. */
export function createFaceBox({ box, name, person_id: personId }, picture) {
  const nameLink = name && h("a", { href: buildPersonUrl(personId), tabindex: -1 }, name);
  return positionBox(h("div.box", {}, nameLink), box, picture);
}

/** Return a recognised line as transparent text that covers its box, so that it can be selected. */
export function createTextLine({ text, box }, picture) {
  const [left, top, right, bottom] = box;
  const fontSize = TEXT_HEIGHT_RATIO * (bottom - top); // in the picture's pixels
  const textWidth = (measuringContext.measureText(text).width * fontSize) / MEASURING_FONT_SIZE_PX;
  const span = h("span", {}, text);
  span.style.fontSize = `${(100 * fontSize) / picture.width}cqw`;
  span.style.scale = `${(right - left) / textWidth} 1`;
  // A mouse selects the text, instead of panning, zooming or dragging a box.
  const onpointerdown = (event) => {
    if (event.pointerType === "mouse") event.stopPropagation();
  };
  const ondblclick = (event) => event.stopPropagation();
  return positionBox(h("div.text-line", { onpointerdown, ondblclick }, span), box, picture);
}
