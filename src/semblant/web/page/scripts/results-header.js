// The header of the results view: the count, the toolbar and the notes.

import { MAX_DOWNLOAD_COUNT } from "./action-bars.js";
import { openAddToAlbumDialog } from "./album-dialogs.js";
import { getSearchBody, isBrowsingAlbum } from "./albums-api.js";
import { buildApiUrl, getJson } from "./api.js";
import {
  createButton,
  createIconButton,
  h,
  openModal,
  reportFailure,
  setChildren,
  showToast,
} from "./dom.js";
import { formatCount } from "./format.js";
import { buildSearchUrl, getSearchParams, isBrowsing, navigateTo, routeState } from "./router.js";
import { openSaveSearchDialog } from "./saved-searches.js";
import { SearchResults } from "./search-results.js";
import { setSelected } from "./selection.js";
import { createSortControl } from "./sort-control.js";
import { indexingState, libraryStatus, sendCommand } from "./status.js";

const EXPORT_FORMAT_LABELS = { csv: "CSV", coco: "COCO", turtle: "Turtle", jsonld: "JSON-LD" };

/** Return the title for a SearchResults, such as "4 pictures" or "At least 60 matches". */
export function formatResultCount({ matchCount, isMatchCountExact }) {
  if (isBrowsing() || isBrowsingAlbum()) return formatCount(matchCount, "picture");
  const text = formatCount(matchCount, "match", "matches");
  return isMatchCountExact ? text : `At least ${text}`;
}

/** Return the controls that apply to `results`: method, sort, select, save and export. */
export function createToolbar(results) {
  const methods = libraryStatus?.methods ?? [];
  // A method's index also serves its variant that the ontology narrows.
  const variants = methods.flatMap((method) => [method, `${method}-ontology`]);
  const methodOptions = [["", "Default"], ...variants.map((method) => [method, method])];
  const isExampleOnly = routeState.like && !routeState.q;
  const canChooseMethod = methods.length > 0 && (isExampleOnly || routeState.method);
  const hasHits = results.matches.length > 0;
  const addAllMatches = () => openAddToAlbumDialog({ search: getSearchBody() }, "all matches");
  return h(
    "div.row",
    {},
    canChooseMethod && createDropdown("Method", "method", methodOptions),
    createSortControl(),
    hasHits && createButton("Select all", () => selectAllMatches(results), "check"),
    hasHits && !isBrowsing() && createIconButton("Add all to an album", addAllMatches, "album"),
    !isBrowsing() && createIconButton("Save this search", openSaveSearchDialog, "bookmark"),
    hasHits && createIconButton("Export", openExportDialog, "download"),
  );
}

/** Return a dropdown that sets the search parameter `paramName`. `options` are [value, text]. */
function createDropdown(label, paramName, options) {
  const onchange = (event) => navigateTo(buildSearchUrl({ [paramName]: event.target.value }));
  const optionElements = options.map(([value, text]) =>
    h("option", { value, selected: value === routeState[paramName] }, text),
  );
  const select = h("select", { onchange, id: paramName, "aria-label": label }, optionElements);
  return h("label.dropdown", {}, h("span", {}, label), select);
}

function openExportDialog() {
  const searchParams = isBrowsing() ? {} : getSearchParams();
  const links = Object.entries(EXPORT_FORMAT_LABELS).map(([format, label]) => {
    const href = buildApiUrl("export", { ...searchParams, format });
    return h("a.secondary-button", { href, download: true }, label);
  });
  openModal(
    isBrowsing() ? "Export the library" : "Export the matches",
    h("p.muted", {}, "A list of the pictures, with their paths and concepts."),
    h("div.row", {}, links),
  );
}

/** Select the matches of `results`, up to MAX_DOWNLOAD_COUNT, and say if that is not every hit. */
export async function selectAllMatches(results) {
  const source = results.startOffset > 0 ? new SearchResults(results.searchParams) : results;
  const loadMatches = () => source.loadHits(MAX_DOWNLOAD_COUNT, { matchesOnly: true });
  if (!(await reportFailure(loadMatches))) return;
  const matches = source.matches.slice(0, MAX_DOWNLOAD_COUNT);
  setSelected(matches);
  const count = formatCount(matches.length, "match", "matches");
  if (!source.hasLastMatch || matches.length < source.matches.length) {
    showToast(`Selected the first ${count}.`);
  } else if (results.lessCertainHits.length) {
    showToast(`Selected the ${count}, without the less certain results.`);
  }
}

/** Return the URL of the current search with `q` quoted, so that it is not read as a condition. */
export function buildTextSearchUrl() {
  return buildSearchUrl({ q: `"${routeState.q.replace(/["“”«»]/g, "")}"` });
}

/** Return a paragraph on how the server parsed `q`, and on which pictures the response omits. */
export function createSearchNotes(response) {
  const { text, where, interpretation, pending, unsure, notes } = response;
  const { q } = routeState;
  const isAllText = text && q.includes(text) && q.length <= text.length + 2; // 2 for quotes
  const sentences = [];
  if (q && where && !isAllText) {
    const parsing = text
      ? `Read as the words “${text}” and a condition. `
      : "Read as a condition. ";
    sentences.push([parsing, h("a", { href: buildTextSearchUrl() }, "Search as words"), "."]);
  }
  if (interpretation.length > 0) {
    if (text === q)
      sentences.push([h("a", { href: buildTextSearchUrl() }, "Search as words"), "."]);
  } else if (text === q && /\b(and|or|not|where)\b/i.test(text)) {
    sentences.push("Read as words, and not as a condition.");
  }
  if (pending > 0) {
    sentences.push(`${formatCount(pending, "picture")} could not be judged yet.`);
    if (!indexingState.running)
      sentences.push(
        createButton(
          "Examine them",
          () => sendCommand("POST", "index"),
          null,
          "button.link-button",
        ),
      );
  }
  if (unsure > 0) sentences.push(createUnsureNote());
  sentences.push(...notes);
  const children = sentences.map((sentence) => [sentence, " "]);
  return h("p.muted.search-notes", {}, children);
}

/** Return an element that is filled with a link to this search's undecided pictures, if any. */
function createUnsureNote() {
  const note = h("span");
  const href = buildSearchUrl({ unsure: 1 });
  // The response's own count covers the whole library, whatever the words or the example.
  getJson("search", { ...getSearchParams(), unsure: 1, limit: 1 }).then(
    ({ total, exact }) => {
      if (!total) return;
      const count = `${exact ? "" : "at least "}${formatCount(total, "picture")}`;
      const link = h("a", { href }, count);
      setChildren(note, "Left out, as doubtful or lacking that metadata: ", link, ".");
    },
    () => note.remove(),
  );
  return note;
}
