// The progress bar of background indexing.

import { h, setChildren } from "./dom.js";
import { formatNumber } from "./format.js";
import { indexingState, statusEvents } from "./status.js";

/** Return a bar for `progress`, by default that of indexing. It is indeterminate without a total. */
export function createProgressBar(progress = indexingState.progress) {
  const { stage = "Starting", done, total, unit } = progress ?? {};
  const formatAmount = (amount) =>
    unit === "bytes" ? `${formatNumber(Math.round(amount / 1e6))} MB` : formatNumber(amount);
  let text = "";
  if (total) text = `${formatAmount(done)} of ${formatAmount(total)}`;
  else if (done) text = formatAmount(done);
  const caption = h("div", {}, h("span", {}, stage), h("small", {}, text));
  const range = total ? { value: done, max: total } : {};
  return h("div.progress", {}, caption, h("progress", { "aria-label": stage, ...range }));
}

/** Return a progress bar that follows the indexing state for as long as it is in the document. */
export function createLiveProgressBar() {
  return h("div.live-progress", {}, createProgressBar());
}

statusEvents.addEventListener("change", () => {
  for (const element of document.querySelectorAll(".live-progress")) {
    setChildren(element, createProgressBar());
  }
});
