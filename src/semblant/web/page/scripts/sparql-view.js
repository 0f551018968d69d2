// The SPARQL console. Its initial query comes from the last search.

import { encodeParams, getJson, sendRequest } from "./api.js";
import {
  createButton,
  createErrorNotice,
  createSpinner,
  h,
  renderInBatches,
  setChildren,
} from "./dom.js";
import { formatCount, getFileName } from "./format.js";
import {
  buildCurrentUrl,
  getDetailLinkAttributes,
  getSearchParams,
  navigateTo,
  routeState,
} from "./router.js";
import { libraryStatus } from "./status.js";
import { createThumbnail } from "./tile.js";

const PICTURE_IRI = /^urn:semblant:picture:([0-9a-f]{64})$/;
// Button labels, by the field of the search response that contains the query, or "matches".
const GENERATED_QUERY_LABELS = {
  matches: "The matches",
  sparql_where: "The condition",
  sparql_and: "All the visual words",
  sparql: "Any visual word",
};
const DEFAULT_QUERY = "SELECT ?image ?path WHERE {\n  ?image a sem:Picture ; sem:path ?path .\n}\n";
const QUERY_SUBMITTED = "ran"; // the `history.state` after the user runs a query
const ROW_BATCH_SIZE = 100;
const MAX_TURTLE_LENGTH = 500_000; // in characters
const RETRY_DELAY_MS = 1000;
const RESULT_LIMIT = 200;
const BARE_CONCEPT_TERM = /\bc:([a-z_]+)(?![\w-])/; // lacks the "-n-01"

/** Render the console in `container`. `signal` aborts its requests. */
export async function renderSparqlView(container, signal) {
  const draftKey = `sparql ${encodeParams(getSearchParams())}`;
  const editor = h(
    "textarea",
    {
      rows: 11,
      wrap: "off",
      spellcheck: "false",
      autocapitalize: "off",
      "aria-label": "SPARQL query",
    },
    getInitialQuery(draftKey),
  );
  const lineNumbers = h("pre.line-numbers", { "aria-hidden": "true" });
  const presetButtons = h("div.row", { role: "group", "aria-label": "Generated queries" });
  const output = h("div.query-output");
  let queryController = new AbortController();

  async function runQuery() {
    queryController.abort();
    queryController = new AbortController();
    const querySignal = AbortSignal.any([signal, queryController.signal]);
    const showProgress = (message) => setChildren(output, createSpinner(message));
    showProgress("Running…");
    try {
      const [response, hint] = await Promise.all([
        postQuery(editor.value, querySignal, showProgress),
        createConceptHint(editor.value, querySignal),
      ]);
      setChildren(output, hint, await renderResponse(response));
    } catch (error) {
      if (!querySignal.aborted) setChildren(output, createErrorNotice("The query failed", error));
    }
  }

  function submitQuery(event) {
    event.preventDefault();
    const url = buildCurrentUrl({ query: editor.value });
    navigateTo(url, { replace: true, historyState: QUERY_SUBMITTED });
    runQuery();
  }

  function fillEditor(query) {
    editor.value = `${query}LIMIT ${RESULT_LIMIT}\n`;
    sessionStorage.removeItem(draftKey);
    updateLineNumbers();
  }

  function updateLineNumbers() {
    lineNumbers.textContent = editor.value
      .split("\n")
      .map((_, index) => index + 1)
      .join("\n");
    lineNumbers.scrollTop = editor.scrollTop;
  }

  editor.addEventListener("scroll", updateLineNumbers);
  editor.addEventListener("input", () => {
    sessionStorage.setItem(draftKey, editor.value);
    updateLineNumbers();
  });
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submitQuery(event);
  });
  const hint = `Ctrl+Enter runs it. Other programs can ask ${new URL("sparql", location)}`;
  const footer = h("div.row", {}, h("button.primary-button", {}, "Run"), h("small", {}, hint));
  setChildren(
    container,
    h("header.view-header", {}, h("h1", {}, "SPARQL"), presetButtons),
    h("form.console", { onsubmit: submitQuery }, h("div.editor", {}, lineNumbers, editor), footer),
    output,
  );
  updateLineNumbers();
  // A reload runs the query again, whereas a link from elsewhere only fills the editor.
  if (history.state === QUERY_SUBMITTED) runQuery();

  const queries = await fetchGeneratedQueries(signal);
  const buttons = Object.entries(queries).map(([field, query]) =>
    createButton(GENERATED_QUERY_LABELS[field], () => fillEditor(query)),
  );
  setChildren(
    presetButtons,
    buttons.length > 0 && h("small", {}, "From the last search:"),
    buttons,
  );
  if (!editor.value) fillEditor(queries.matches ?? queries.sparql_where ?? DEFAULT_QUERY);
}

/** Return the user's last edit for this search, unless a link from elsewhere has a query. */
function getInitialQuery(draftKey) {
  if (routeState.query && history.state !== QUERY_SUBMITTED) return routeState.query;
  return sessionStorage.getItem(draftKey) ?? routeState.query;
}

/** Resolve to a hint if `query` has a term such as c:dog, which lacks its sense, or to null. */
async function createConceptHint(query, signal) {
  const [term, word] = query.match(BARE_CONCEPT_TERM) ?? [];
  if (!term) return null;
  const label = word.replaceAll("_", " ");
  const concepts = await getJson("concepts", { prefix: label }, signal).catch(() => []);
  const concept = concepts.find((candidate) => candidate.label === label)?.concept;
  const fullTerm = `c:${concept?.replaceAll(".", "-")}`;
  if (!concept || fullTerm === term) return null;
  return h("p.error-message", {}, `${term} is no concept. Write ${fullTerm}.`);
}

/** Return a query for exactly the pictures of `hits`, whose ranking SPARQL cannot express. */
function formatMatchesQuery(hits) {
  const lines = [
    "SELECT ?image ?path WHERE {",
    "  VALUES ?image {",
    ...hits.map(({ digest }) => `    <urn:semblant:picture:${digest}>`),
    "  }",
    "  ?image sem:path ?path .",
    "}",
  ];
  return `${lines.join("\n")}\n`;
}

/** Return the queries that the URL's search generates, keyed like GENERATED_QUERY_LABELS. */
async function fetchGeneratedQueries(signal) {
  if (!libraryStatus?.pictures) return {};
  const params = { ...getSearchParams(), limit: RESULT_LIMIT };
  const response = await getJson("search", params, signal).catch(() => null);
  // The queries for visual words are meaningless if the search has no concepts.
  const fields = Object.keys(GENERATED_QUERY_LABELS).filter(
    (field) => response?.[field] && (field === "sparql_where" || response.concepts.length),
  );
  const queries = Object.fromEntries(fields.map((field) => [field, response[field]]));
  const isRanked = response?.text || routeState.like || routeState.relevant.length;
  return isRanked && response?.hits.length
    ? { matches: formatMatchesQuery(response.hits), ...queries }
    : queries;
}

/**
 * POST `query` to the SPARQL endpoint and return the response.
 * The server responds 409 while it builds the RDF graph: then call `onBusy(message)` and retry.
 */
async function postQuery(query, signal, onBusy) {
  const headers = {
    "Content-Type": "application/sparql-query",
    Accept: "application/sparql-results+json, text/turtle",
  };
  while (true) {
    try {
      return await sendRequest("sparql", { method: "POST", headers, body: query, signal });
    } catch (error) {
      if (error.status !== 409) throw error;
      onBusy(error.message.replace(" Try again shortly.", ""));
      await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
    }
  }
}

/** Return the elements for a response: Turtle text, the answer to ASK, or a table for SELECT. */
async function renderResponse(response) {
  if (!response.headers.get("content-type").includes("json")) {
    const turtle = await response.text();
    return h("pre", {}, turtle.slice(0, MAX_TURTLE_LENGTH) || "No triples.");
  }
  const { head, results, boolean } = await response.json();
  if (!results) return h("h2", { "aria-live": "polite" }, boolean ? "Yes" : "No");
  return createResultTable(head.vars, results.bindings);
}

/** Return the row count, the table of `bindings`, and its "Show more" button. */
function createResultTable(variables, bindings) {
  const pendingCellsByDigest = new Map(); // the cells that await a thumbnail

  function createCell(term) {
    if (!term) return h("td");
    const digest = term.type === "uri" && term.value.match(PICTURE_IRI)?.[1];
    if (!digest) return h("td", {}, abbreviateIri(String(term.value)));
    // One lookup serves all the rows of a batch.
    if (!pendingCellsByDigest.size) queueMicrotask(flushPendingCells);
    const cell = h("td");
    if (!pendingCellsByDigest.has(digest)) pendingCellsByDigest.set(digest, []);
    pendingCellsByDigest.get(digest).push(cell);
    return cell;
  }

  function flushPendingCells() {
    loadThumbnails(new Map(pendingCellsByDigest));
    pendingCellsByDigest.clear();
  }

  function createRow(binding) {
    const cells = variables.map((variable) => createCell(binding[variable]));
    return h("tr", {}, cells);
  }

  const headerCells = variables.map((variable) => h("th", { scope: "col" }, `?${variable}`));
  const tableBody = h("tbody");
  const moreButton = renderInBatches(tableBody, bindings, createRow, ROW_BATCH_SIZE);
  const table = h("table", {}, h("thead", {}, h("tr", {}, headerCells)), tableBody);
  return [
    h("h2", { "aria-live": "polite" }, formatCount(bindings.length, "row")),
    h("div.table-scroller", { tabindex: 0 }, table),
    moreButton,
  ];
}

function abbreviateIri(iri) {
  return iri.replace("urn:semblant:concepts#", "c:").replace("urn:semblant:terms#", "sem:");
}

/** Look up the picture of each digest, and put a linked thumbnail in each of its table cells. */
async function loadThumbnails(cellsByDigest) {
  const digests = [...cellsByDigest.keys()];
  while (digests.length) {
    const batch = digests.splice(0, ROW_BATCH_SIZE);
    const pictures = await getJson("pictures", { digest: batch }).catch(() => []);
    for (const picture of pictures) {
      for (const cell of cellsByDigest.get(picture.digest)) {
        const thumbnail = createThumbnail(picture, getFileName(picture.path));
        setChildren(cell, h("a.thumbnail", getDetailLinkAttributes(picture), thumbnail));
      }
    }
  }
}
