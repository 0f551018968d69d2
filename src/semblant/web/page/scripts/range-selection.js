// Selects ranges of a search's results, whether or not their hits are loaded.

import { MAX_DOWNLOAD_COUNT } from "./action-bars.js";
import { reportFailure, showToast } from "./dom.js";
import { formatCount } from "./format.js";
import { selectedPictures, setSelected } from "./selection.js";

let rangeAnchor = null; // { hit, offset, searchParams } of the hit at which a Shift-click starts

/** Toggle the selection of `hit` in `results`, or if `isRange`, of all from the last one to it. */
export async function toggleHitSelected(results, hit, isRange) {
  const isSelected = !selectedPictures.has(hit.path);
  const offset = results.getOffsetOf(hit);
  const anchor = isRange && rangeAnchor?.searchParams === results.searchParams && rangeAnchor;
  rangeAnchor = { hit, offset, searchParams: results.searchParams };
  if (!anchor) {
    setSelected([hit], isSelected);
    return;
  }
  const anchorOffset = results.getOffsetOf(anchor.hit) ?? anchor.offset;
  const count = Math.abs(offset - anchorOffset) + 1;
  await selectRange(results, Math.min(offset, anchorOffset), count, isSelected);
}

/** Select or deselect `count` hits from `offset`, but at most MAX_DOWNLOAD_COUNT, and say so. */
export function selectRange(results, offset, count, isSelected = true) {
  return reportFailure(async () => {
    const hits = await results.fetchRange(offset, Math.min(count, MAX_DOWNLOAD_COUNT));
    setSelected(hits, isSelected);
    if (count > MAX_DOWNLOAD_COUNT && isSelected) {
      showToast(`Selected the first ${formatCount(hits.length, "picture")}.`);
    }
  });
}
