// The entry point: renders the view that the URL names.

import "./search-box.js";
import { renderAlbumsView } from "./albums-view.js";
import { renderCurationView } from "./curation-view.js";
import { syncDetailDialog } from "./detail-dialog.js";
import { getElement } from "./dom.js";
import { renderDuplicatesView } from "./duplicates-view.js";
import { capitalize, formatCondition } from "./format.js";
import { renderLibraryView } from "./library-view.js";
import { renderPeopleView } from "./people-view.js";
import { renderPlacesView } from "./places-view.js";
import { renderResultsView } from "./results-view.js";
import { getViewKey, routeEvents, routeState } from "./router.js";
import { initSidebar } from "./sidebar.js";
import { renderSparqlView } from "./sparql-view.js";
import { refreshStatus } from "./status.js";

const VIEW_RENDERERS = new Map([
  ["albums", renderAlbumsView],
  ["people", renderPeopleView],
  ["places", renderPlacesView],
  ["duplicates", renderDuplicatesView],
  ["curation", renderCurationView],
  ["sparql", renderSparqlView],
  ["library", renderLibraryView],
]);

const container = getElement("view");
let viewController = new AbortController(); // aborted when the user leaves the view
let renderedViewKey = null;

/** Render the view for the URL, unless only other parameters changed, and update the dialog. */
function renderRoute(isHistoryTraversal) {
  const viewKey = getViewKey();
  if (viewKey !== renderedViewKey) {
    renderedViewKey = viewKey;
    viewController.abort();
    viewController = new AbortController();
    container.ariaBusy = null;
    if (routeState.view) scrollTo(0, 0);
    const renderView = VIEW_RENDERERS.get(routeState.view) ?? renderResultsView;
    renderView(container, viewController.signal, isHistoryTraversal);
    document.title = formatDocumentTitle();
  }
  syncDetailDialog();
}

function formatDocumentTitle() {
  const { view, q, where } = routeState;
  const searchTerms = [q, ...where.map(formatCondition)].filter(Boolean);
  const subject = view ? capitalize(view) : searchTerms.join(", ");
  return subject ? `${subject} – Semblant` : "Semblant";
}

await refreshStatus();
initSidebar();
routeEvents.addEventListener("change", (event) => renderRoute(event.detail.isHistoryTraversal));
container.addEventListener("resultsrendered", syncDetailDialog);
renderRoute(false);
