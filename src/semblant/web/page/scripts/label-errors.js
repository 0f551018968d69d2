// Shows a hit's `labelErrors` on its tile and in the detail dialog.

import { positionBox } from "./boxes.js";
import { createButton, h } from "./dom.js";
import { formatPercent } from "./format.js";

/** Return text such as "car → cat, 97%" or "missing dog, 40%". */
export function formatLabelError({ kind, label, suggestion, score }) {
  const text =
    kind === "wrong" ? `${label} → ${suggestion ?? "no label"}` : `${kind} ${suggestion}`;
  return `${text}, ${formatPercent(score)}`;
}

/** Return the boxes of `error`, in a frame that covers its parent as the thumbnail does. */
export function createLabelBoxes(error) {
  const { box, suggested_box: suggestedBox, width, height } = error;
  const frame = h(
    "span.label-boxes",
    {},
    box && positionBox(h("span"), box, error),
    suggestedBox && positionBox(h("span.suggested"), suggestedBox, error),
  );
  frame.style.setProperty("--aspect-ratio", width / height);
  return frame;
}

/** Return the dialog's section that lists the errors of `hit`. A click draws one in `viewer`. */
export function createLabelErrorSection(hit, viewer) {
  const title = "Suspected label errors";
  const rows = [...hit.labelErrors.values()].map((error) => {
    const text = formatLabelError(error);
    const boxes = [{ box: error.box, boxLabel: error.label ?? "Missing" }];
    if (error.suggested_box) boxes.push({ box: error.suggested_box, boxLabel: "Suggested" });
    const showBoxes = () => viewer.showOverlay("match", boxes);
    const button = error.box && createButton(text, showBoxes, null, "button.link-button");
    return h("div", {}, button ?? text);
  });
  return h("section", { "aria-label": title }, h("h3", {}, title), rows);
}
