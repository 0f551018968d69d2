// The sections of the detail dialog's information panel.

import { copyToClipboard, createButton, createIcon, h } from "./dom.js";
import { describeEvidence, describeStrength } from "./evidence.js";
import {
  capitalize,
  formatBytes,
  formatDateTime,
  formatDuration,
  formatPercent,
  quoteLabel,
} from "./format.js";
import { setLabelColour } from "./overlays.js";
import { buildFaceUrl, buildPersonUrl } from "./people-api.js";
import { openFaceDialog, openNameDialog } from "./people-dialogs.js";
import { buildUrl } from "./router.js";
import {
  createAlbumChips,
  createCorrectionChips,
  createRejectButton,
} from "./user-data-sections.js";

const SOURCE_LABELS = {
  given: "your own label",
  detected: "found by the detector",
  inferred: "inferred from the look",
  taught: "taught by you",
};

function createSection(title, ...children) {
  return h("section", { "aria-label": title }, h("h3", {}, title), children);
}

/** Return a <dl> of the [name, value] pairs in `rows`, omitting those whose value is falsy. */
function createDefinitionList(rows) {
  const items = rows
    .filter(([, value]) => value)
    .map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", {}, items);
}

/** Return one <div> per string in `lines`, or null if there are none. */
function createLines(lines) {
  return lines.length ? lines.map((line) => h("div", {}, line)) : null;
}

/** Return the section that explains why `hit` matched, or null if it has no evidence. */
export function createEvidenceSection(hit, viewer) {
  if (!hit.evidence.length) return null;
  const rows = hit.evidence
    .map(describeEvidence)
    .map(({ heading, lines }) => [heading, createLines(lines)]);
  if (viewer.player) rows.push(["Moment", createMomentButton(hit.time ?? 0, viewer)]);
  const strength = describeStrength(hit);
  return createSection(
    "Why it matched",
    strength && h("p.strength", {}, strength),
    createDefinitionList(rows),
  );
}

function createMomentButton(time, { player }) {
  const label = `Pause at ${formatDuration(time)}`;
  return createButton(label, () => player.showMoment(time), null, "button.link-button");
}

/** Draw the objects, faces and text of `picture` in `viewer`, and return the sections for them. */
export function createDetailSections(picture, viewer) {
  const { objects, faces, text_lines: textLines } = picture;
  const objectBoxes = viewer.showOverlay("objects", objects);
  const faceBoxes = viewer.showOverlay("faces", faces);
  viewer.showOverlay("text", textLines);
  return [
    createSection("Albums", createAlbumChips(picture)),
    createPeopleSection(faces, faceBoxes),
    createTextSection(textLines),
    createObjectsSection(picture, objectBoxes),
    createConceptsSection(picture),
    createMetadataSection(picture),
  ];
}

/** Return the attributes that highlight `boxElement` while an element is hovered or focused. */
function getHighlightListeners(boxElement) {
  const addHighlight = () => boxElement.classList.add("highlighted");
  const removeHighlight = () => boxElement.classList.remove("highlighted");
  return {
    onpointerenter: addHighlight,
    onfocus: addHighlight,
    onpointerleave: removeHighlight,
    onblur: removeHighlight,
  };
}

/** Return a section with a chip for each person among `faces`, or null if there are none. */
function createPeopleSection(faces, boxElements) {
  // A video shows one person in many frames.
  const entries = faces.map((face, index) => [face.person_id ?? `face ${face.id}`, index]);
  const chips = [...new Map(entries).values()].map((index) =>
    createFaceChip(faces[index], boxElements[index]),
  );
  return chips.length ? createSection("People", h("div.chips", {}, chips)) : null;
}

/** Return a link to the named person of `face`, or else a button that asks for the name. */
function createFaceChip(face, boxElement) {
  const { id, name, person_id: personId } = face;
  const avatar = h("img.avatar", { src: buildFaceUrl(id), alt: "", loading: "lazy" });
  const listeners = getHighlightListeners(boxElement);
  if (name) return h("a.chip.face", { ...listeners, href: buildPersonUrl(personId) }, avatar, name);
  const onclick = () =>
    personId === null ? openFaceDialog(face) : openNameDialog({ id: personId, name, face_id: id });
  const label = personId === null ? "Who is this?" : "Add a name";
  return h("button.chip.face.unnamed", { ...listeners, type: "button", onclick }, avatar, label);
}

/** Return a section with the recognised `textLines`, or null if there are none. */
function createTextSection(textLines) {
  if (!textLines.length) return null;
  const text = textLines.map((line) => line.text).join("\n");
  const copyButton = createButton(
    "Copy the text",
    () => copyToClipboard(text, "Copied the text."),
    "copy",
  );
  return createSection(
    "Text in the picture",
    h("p.recognised-text", { tabindex: 0 }, text),
    copyButton,
  );
}

/**
 * Return a section with a search link for each of `picture.objects`, or null if there are none.
 * In a video, those are the objects of the sampled frame nearest to its `time`.
 */
function createObjectsSection({ id, objects, time }, boxElements) {
  if (!objects.length) return null;
  const getTimeError = (object) => Math.abs((object.time ?? 0) - (time ?? 0));
  const minTimeError = Math.min(...objects.map(getTimeError));
  const links = objects.map(
    (object, index) =>
      getTimeError(object) === minTimeError && createObjectLink(id, object, boxElements[index]),
  );
  return createSection("Objects", h("div.chips", {}, links));
}

function createObjectLink(pictureId, { label, box, time }, boxElement) {
  const description = `Search for pictures like this ${label}`;
  const attributes = {
    href: buildUrl({ like: pictureId, time, box: box.join() }),
    "aria-label": description,
    title: description,
    ...getHighlightListeners(boxElement),
  };
  const link = h("a.chip.object", attributes, label);
  setLabelColour(link, label);
  return link;
}

/** Return a section with an expandable item for each of `picture.concepts`, and its corrections. */
function createConceptsSection(picture) {
  const rows = picture.concepts.map((concept) =>
    h("div.concept-row", {}, createConceptItem(concept), createRejectButton(picture, concept)),
  );
  return createSection("Concepts", rows, createCorrectionChips(picture));
}

function createConceptItem({ label, concept, confidence, source, hypernyms, definition }) {
  const summary = h(
    "summary",
    {},
    createIcon("right"),
    h("span", {}, label),
    h("meter", { value: confidence, "aria-label": `Confidence in ${label}` }),
    h("small", {}, formatPercent(confidence)),
  );
  const searchUrl = buildUrl({ where: quoteLabel(label) });
  const searchLink = h("a", { href: searchUrl }, `All pictures with ${label}`);
  return h(
    "details.concept",
    {},
    summary,
    definition && h("p", {}, `${capitalize(definition)}.`),
    hypernyms.length > 0 && h("p", {}, `A kind of ${hypernyms.join(", ")}.`),
    h("p", {}, `${capitalize(SOURCE_LABELS[source])} (${concept}). `, searchLink),
  );
}

/** Return the section with the metadata, size, paths and catalogue fields of `picture`. */
function createMetadataSection(picture) {
  const {
    taken,
    date_source: dateSource,
    rating,
    iso,
    duration,
    ...otherMetadata
  } = picture.metadata;
  delete otherMetadata.type; // the viewer shows it
  const rows = [
    ["Taken", taken && formatDateTime(taken)],
    ["Date from", dateSource],
    ["Duration", duration && formatDuration(Math.round(duration))],
    ["ISO", iso && String(iso)],
    ["Rating", rating && renderRating(rating)],
    ...Object.entries(otherMetadata).map(([name, value]) => [capitalize(name), formatValue(value)]),
    ["Size", `${picture.width} × ${picture.height}, ${formatBytes(picture.size)}`],
    ["File", picture.offline ? `${picture.path} (offline)` : picture.path],
    ["Copies", createLines(picture.copies)],
    ["Companions", createLines(picture.companions)],
    ...Object.entries(picture.fields).map(([name, value]) => [name, formatValue(value)]),
  ];
  return createSection("Details", createDefinitionList(rows));
}

function formatValue(value) {
  if (typeof value !== "boolean") return String(value);
  return value ? "yes" : "no";
}

function renderRating(rating) {
  if (rating < 0) return "Rejected";
  return h("span", { role: "img", "aria-label": `${rating} of 5` }, "★".repeat(rating));
}
