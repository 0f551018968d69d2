// The library view: indexing, folders, skipped files, methods and taught concepts.

import { buildApiUrl, sendRequest } from "./api.js";
import {
  createButton,
  createCard,
  createContentUpdater,
  createErrorNotice,
  createSpinner,
  h,
  openModal,
  renderInBatches,
  setChildren,
} from "./dom.js";
import { formatBytes, formatCount, formatNumber, quoteLabel } from "./format.js";
import { createProgressBar } from "./progress-bar.js";
import { buildUrl } from "./router.js";
import {
  indexingState,
  libraryStatus,
  refreshStatus,
  sendCommand,
  statusError,
  statusEvents,
} from "./status.js";

const METHOD_DESCRIPTIONS = {
  "gp-sir": "Objects, in a cluster tree with a graph of its leaves",
  "ic-tree": "Regions, in a balanced cluster tree",
  kernel: "Colour, texture and points, fused by kernels",
  "gp-sir-encoder": "The tree and its graph, on the encoder's vectors",
  "ic-tree-encoder": "The balanced tree, on the encoder's vectors",
  "kernel-encoder": "Kernel hashing, on the encoder's vectors",
};
const SKIPPED_FILE_BATCH_SIZE = 50;

/** Render the library's status in `container`, and keep it up to date until `signal` aborts. */
export function renderLibraryView(container, signal) {
  const slots = createCards().map(() => h("div"));
  const slotUpdaters = slots.map(createContentUpdater);
  setChildren(container, h("h1", {}, "Library"), h("div.cards", {}, slots));

  function updateCards() {
    for (const [index, card] of createCards().entries()) slotUpdaters[index](card);
  }

  statusEvents.addEventListener("change", updateCards, { signal });
  updateCards();
}

/** Return the view's cards in a fixed order, with null for each that has nothing to show. */
function createCards() {
  return [
    createIndexingCard(),
    libraryStatus && createFoldersCard(),
    libraryStatus && createSkippedFilesCard(),
    libraryStatus && createMethodsCard(),
    libraryStatus && createTaughtConceptsCard(),
  ];
}

function createListItem(label, ...children) {
  return h("li", {}, h("span", {}, label), children);
}

function createIndexingCard() {
  const checkButton = createButton("Check and repair", checkLibrary);
  if (statusError) {
    const isServerError = statusError.status >= 500;
    return createErrorNotice("The library cannot be read", statusError, isServerError && checkButton);
  }
  const { report, error, running } = indexingState;
  const startScan = () => sendCommand("POST", "index");
  const buttons = [
    error && createButton("Try again", startScan),
    !error && libraryStatus && createButton("Scan the folders again", startScan),
    libraryStatus && checkButton,
  ];
  return createCard(
    "Indexing",
    h("p", {}, describeLibrary()),
    libraryStatus && describePendingWork().map((text) => h("p.muted", {}, text)),
    error && h("p.error-message", { role: "alert" }, error),
    report && h("p.muted", {}, describeScan(report)),
    running ? createProgressBar() : h("div.row", {}, buttons),
  );
}

/** Return a sentence for each kind of work that a scan has yet to do. */
function describePendingWork() {
  const { unexamined, pending, pending_videos: pendingVideoCount } = libraryStatus;
  return [
    pendingVideoCount > 0 && `A scan has yet to add ${formatCount(pendingVideoCount, "video")}.`,
    unexamined > 0 && `The detector has yet to see ${formatCount(unexamined, "picture")}.`,
    pending.text > 0 && `Text is yet to be read in ${formatCount(pending.text, "picture")}.`,
  ].filter(Boolean);
}

/** Verify the library, rebuild what is corrupt, and show the outcome in a dialog. */
async function checkLibrary() {
  const outcome = h("div", {}, createSpinner("Checking the library…"));
  openModal("Check and repair", outcome);
  const createError = (text) => h("p.error-message", { role: "alert" }, text);
  try {
    const response = await sendRequest(buildApiUrl("check", { repair: true }), { method: "POST" });
    const { ok, problems, repaired } = await response.json();
    setChildren(
      outcome,
      repaired.map((text) => h("p.muted", {}, `Repaired: ${text}`)),
      problems.map(createError),
      ok && h("p", { role: "status" }, "The library is intact."),
    );
  } catch (error) {
    setChildren(outcome, createError(error.message));
  }
  refreshStatus();
}

function describeLibrary() {
  if (!libraryStatus) return "There is no library yet.";
  const { pictures, videos, files, size, library } = libraryStatus;
  const contents = videos
    ? `${formatCount(pictures - videos, "picture")} and ${formatCount(videos, "video")}`
    : formatCount(pictures, "picture");
  const counts = `${contents} in ${formatCount(files, "file")}`;
  return `${counts}. The library takes ${formatBytes(size)} at ${library}`;
}

function describeScan(report) {
  const changes = ["added", "updated", "moved", "missing"]
    .filter((change) => report[change])
    .map((change) => `${formatNumber(report[change])} ${change}`);
  return `The last scan: ${changes.join(", ") || "nothing changed"}. ${report.notes.join(" ")}`;
}

function createFoldersCard() {
  const { folders } = libraryStatus;
  const offlineNote =
    "Offline pictures stay searchable, and nothing is indexed again when they return.";
  return createCard(
    "Folders",
    h("ul.item-list", {}, folders.map(createFolderItem)),
    folders.some(({ offline }) => offline) && h("p.muted", {}, offlineNote),
  );
}

function createFolderItem({ path, files, offline, unfinished, excluded }) {
  return createListItem(
    excluded.length ? `${path}, without ${excluded.join(", ")}` : path,
    offline && h("span.badge", {}, "Offline"),
    unfinished && h("span.badge", {}, "Unfinished"),
    h("small", {}, formatCount(files, "file")),
  );
}

function createSkippedFilesCard() {
  // The last scan's report adds the read errors that the library does not store.
  const reportedFiles = [...libraryStatus.skipped, ...(indexingState.report?.skipped ?? [])];
  const filesByPath = new Map(reportedFiles.map((file) => [file.path, file]));
  const files = [...filesByPath.values()];
  if (!files.length) return null;
  const summary = h("p.muted", {}, `${formatCount(files.length, "file")} could not be indexed.`);
  const list = h("ul.item-list");
  const renderFile = ({ path, reason }) => createListItem(path, h("small", {}, reason));
  const moreButton = renderInBatches(list, files, renderFile, SKIPPED_FILE_BATCH_SIZE);
  return createCard("Skipped files", summary, list, moreButton);
}

function createMethodsCard() {
  const introduction =
    "Three published systems can search by example, beside the default. " +
    "Those that are ready appear above such a search's results, each also with -ontology, " +
    "which keeps the pictures that share a concept. -encoder-ontology retrieves best.";
  const items = Object.entries(METHOD_DESCRIPTIONS).map(([method, description]) =>
    createListItem(`${method}: ${description}`, createMethodControl(method)),
  );
  const offlineNote = "Offline pictures are added to a method when their drive returns.";
  return createCard(
    "Methods",
    h("p.muted", {}, introduction),
    h("ul.item-list", {}, items),
    libraryStatus.folders.some(({ offline }) => offline) && h("p.muted", {}, offlineNote),
  );
}

/** Return the label "Ready" if `method` is indexed, and otherwise a button that indexes it. */
function createMethodControl(method) {
  if (libraryStatus.methods.includes(method)) return h("small", {}, "Ready");
  const button = createButton("Prepare", () => sendCommand("POST", "index", { method }));
  const obstacle = describePreparationObstacle();
  button.disabled = Boolean(obstacle);
  const isVariant = method.endsWith("-encoder");
  button.ariaLabel = isVariant ? `Prepare the variant ${method}` : `Prepare ${method}`;
  return [obstacle && h("small", {}, obstacle), button];
}

/** Return why no method can be prepared now, or null if one can. */
function describePreparationObstacle() {
  if (indexingState.running) return "Wait for indexing to finish";
  const isOffline = libraryStatus.folders.every(({ offline }) => offline);
  return isOffline ? "Connect the pictures' drive first" : null;
}

function createTaughtConceptsCard() {
  if (!libraryStatus.taught.length) return null;
  const items = libraryStatus.taught.map(createTaughtConceptItem);
  return createCard("Taught concepts", h("ul.item-list", {}, items));
}

function createTaughtConceptItem(name) {
  const searchLink = h("a", { href: buildUrl({ where: quoteLabel(name) }) }, name);
  const removeButton = createButton("Remove", () => {
    if (confirm(`Remove the concept “${name}”?`)) sendCommand("DELETE", "teach", { name });
  });
  removeButton.ariaLabel = `Remove ${name}`;
  return createListItem(searchLink, removeButton);
}
