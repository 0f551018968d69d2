// The view for reviewing duplicates. Semblant deletes nothing: the user copies the selected paths
// to another program.

import {
  createButton,
  createCard,
  createErrorNotice,
  createNotice,
  createSpinner,
  h,
  renderInBatches,
  setChildren,
  showToast,
} from "./dom.js";
import { DuplicateGroups, PROTECTED_EXPLANATION } from "./duplicate-groups.js";
import { formatBytes, formatCount, getFileName } from "./format.js";
import { buildUrl, getDetailLinkAttributes, navigateTo, routeState } from "./router.js";
import {
  clearSelection,
  scopeSelection,
  selectedPictures,
  selectionEvents,
  setSelected,
} from "./selection.js";
import { createThumbnail } from "./tile.js";

const MIN_POLL_INTERVAL_MS = 3000;
const POLL_INTERVAL_FACTOR = 10; // times the duration of the last request
const GROUP_BATCH_SIZE = 30;
const FILE_BATCH_SIZE = 24;

/** Render the groups of duplicates in `container`, and poll for changes until `signal` aborts. */
export function renderDuplicatesView(container, signal) {
  const isSimilar = Boolean(routeState.similar);
  const model = new DuplicateGroups(isSimilar);
  const title = h("h1", {}, isSimilar ? "Similar shots" : "Duplicates");
  const modeButton = createButton(isSimilar ? "Show copies" : "Show similar shots", () =>
    navigateTo(buildUrl({ view: "duplicates", similar: isSimilar ? null : 1 })),
  );
  let lastRefresh = Promise.resolve();
  let pollTimer;

  /**
   * Reload the groups, and resolve to whether the view is now up to date.
   * Requests are serialized, so that a late response cannot overwrite a newer one.
   */
  function refreshGroups() {
    lastRefresh = lastRefresh.then(async () => {
      const startTime = performance.now();
      try {
        const hasChanged = await model.reloadGroups(signal);
        if (hasChanged || container.querySelector("[role=alert]")) renderGroups();
        return true;
      } catch (error) {
        if (!signal.aborted) {
          setChildren(container, title, createErrorNotice("Duplicates cannot be listed", error));
        }
        return false;
      } finally {
        schedulePoll(POLL_INTERVAL_FACTOR * (performance.now() - startTime));
      }
    });
    return lastRefresh;
  }

  // Files can be deleted without a scan, so groups can change without a new revision.
  function schedulePoll(intervalMs) {
    clearTimeout(pollTimer);
    pollTimer = setTimeout(refreshIfVisible, Math.max(MIN_POLL_INTERVAL_MS, intervalMs));
  }

  function refreshIfVisible() {
    if (!document.hidden && !signal.aborted) refreshGroups();
  }

  async function selectExtraFiles() {
    if (!(await refreshGroups())) return;
    clearSelection();
    setSelected(model.extraFiles);
  }

  function canSelect({ path }) {
    const refusalReason = model.getRefusalReason(path);
    if (refusalReason) showToast(refusalReason);
    return !refusalReason;
  }

  /** Reload the groups, and return whether every selected file is still selected. */
  async function confirmSelectionUnchanged() {
    const previousCount = selectedPictures.size;
    if (!(await refreshGroups())) return false;
    if (selectedPictures.size === previousCount) return true;
    showToast(
      "Files have changed, so the selection was reduced. Check it, then copy the paths again.",
    );
    return false;
  }

  /** Render the model, preserving the focus and the number of groups that are shown. */
  function renderGroups() {
    const { groups, extraFiles } = model;
    if (!groups.length) {
      const header = h("header.view-header", {}, title, modeButton);
      setChildren(container, header, createEmptyNotice(isSimilar));
      return;
    }
    const shownCount = container.querySelector(".groups")?.childElementCount ?? 0;
    const focusedPath = container.querySelector("input:focus")?.value;
    const list = h("div.groups");
    const moreButton = renderInBatches(list, groups, createGroupCard, GROUP_BATCH_SIZE);
    while (list.childElementCount < shownCount && !moreButton.hidden) moreButton.click();

    const selectButton = createButton("Select the extra copies", selectExtraFiles, "check");
    selectButton.disabled = !extraFiles.length;
    const header = h("header.view-header", {}, title, modeButton, !isSimilar && selectButton);
    setChildren(container, header, createSummary(model), list, moreButton);
    const checkboxes = [...list.querySelectorAll("input")];
    checkboxes.find((checkbox) => checkbox.value === focusedPath)?.focus({ preventScroll: true });
  }

  function updateCheckboxes() {
    for (const checkbox of container.querySelectorAll(".groups input")) {
      checkbox.checked = selectedPictures.has(checkbox.value);
    }
  }

  setChildren(container, title, createSpinner("Comparing the pictures…"));
  scopeSelection({ canSelect, validate: confirmSelectionUnchanged }, signal);
  selectionEvents.addEventListener("change", updateCheckboxes, { signal });
  addEventListener("focus", refreshIfVisible, { signal });
  document.addEventListener("visibilitychange", refreshIfVisible, { signal });
  refreshGroups();
}

function createEmptyNotice(isSimilar) {
  if (isSimilar) {
    return createNotice("copy", "No similar shots", h("p", {}, "No scene was shot twice."));
  }
  return createNotice("copy", "No duplicates", h("p", {}, "No two files hold the same picture."));
}

function createSummary({ groups, extraFiles, isSimilar }) {
  if (isSimilar) {
    const text =
      `${formatCount(groups.length, "group")} of different shots of one scene, the sharpest first. ` +
      "Semblant deletes nothing, and selects nothing for you.";
    return h("p.muted", {}, text);
  }
  const extraBytes = extraFiles.reduce((sum, { size }) => sum + size, 0);
  const text =
    `${formatCount(groups.length, "group")}, with ${formatBytes(extraBytes)} in extra copies. ` +
    "Semblant deletes nothing: select files, then copy their paths. " +
    "Look first: near-identical pictures may differ in a detail.";
  return h("p.muted", {}, text);
}

function createGroupCard(group) {
  const { files, similar } = group;
  const title = formatGroupTitle(group);
  const list = h("ul");
  const renderFile = (file) => createFileItem(file, getRoleLabel(file, file === files[0], similar));
  const moreButton = renderInBatches(list, files, renderFile, FILE_BATCH_SIZE);
  return createCard(title, list, moreButton);
}

function formatGroupTitle({ files, identical, similar }) {
  if (similar) return formatCount(files.length, "similar shot");
  if (files.some(({ edits }) => edits.some((edit) => edit !== "cropped"))) {
    return `${formatCount(files.length, "version")} of one picture`;
  }
  return formatCount(files.length, identical ? "identical file" : "near-identical file");
}

function createFileItem(file, roleLabel) {
  const fileName = getFileName(file.path);
  const checkbox = h("input", {
    type: "checkbox",
    value: file.path,
    checked: selectedPictures.has(file.path),
    disabled: file.isProtected,
    onchange: () => setSelected([file], checkbox.checked),
  });
  const link = h(
    "a.thumbnail",
    { ...getDetailLinkAttributes(file), "aria-label": `Open ${fileName}` },
    createThumbnail(file),
    roleLabel && h("span.badge", {}, roleLabel),
  );
  return h(
    "li",
    {},
    link,
    h("label", {}, checkbox, h("span", {}, fileName)),
    h("small", {}, `${file.width} × ${file.height}, ${formatBytes(file.size)}`),
    file.edits.length > 0 && h("small", {}, `Edits: ${file.edits.join(", ")}`),
    h("small", {}, file.path),
    file.isProtected && h("small", {}, PROTECTED_EXPLANATION),
  );
}

function getRoleLabel({ isExtra, isProtected }, isFirst, isSimilar) {
  if (isSimilar && isFirst) return "Sharpest";
  if (isProtected) return "Protected";
  if (isSimilar) return null;
  if (isExtra) return "Extra copy";
  return isFirst ? "Likely original" : "Keep";
}
