// The library's status and the indexing progress, polled while the page is visible.

import { buildApiUrl, getJson, sendRequest } from "./api.js";
import { reportFailure } from "./dom.js";

const INDEXING_POLL_INTERVAL_MS = 700;
const IDLE_POLL_INTERVAL_MS = 3000;
const MAX_POLL_INTERVAL_MS = 30000;
const POLL_INTERVAL_FACTOR = 10; // times the duration of the last request

/**
 * Dispatches "change" for any change, "contentchange" when search results may have changed, and
 * "reconnect" when the server answers again after a failure.
 */
export const statusEvents = new EventTarget();

/** The `status` of /api/status. It is null until there is a library. */
export let libraryStatus = null;

/** The `indexing` of /api/status. */
export let indexingState = {};

/** The error of the last status request, or null if that succeeded. */
export let statusError = null;

let pollTimer;
let lastSnapshot = "";

/** Fetch the status, dispatch `statusEvents` and schedule the next poll. It does not reject. */
export async function refreshStatus() {
  clearTimeout(pollTimer);
  const startTime = performance.now();
  const previousContentKey = getContentKey();
  const hadFailed = Boolean(statusError);
  try {
    const response = await getJson("status");
    libraryStatus = response.status;
    indexingState = response.indexing;
    statusError = null;
  } catch (error) {
    statusError = error;
  }
  const snapshot = JSON.stringify([libraryStatus, indexingState, statusError?.message]);
  if (snapshot !== lastSnapshot) statusEvents.dispatchEvent(new Event("change"));
  if (lastSnapshot && previousContentKey !== getContentKey()) {
    statusEvents.dispatchEvent(new Event("contentchange"));
  }
  if (hadFailed && !statusError) statusEvents.dispatchEvent(new Event("reconnect"));
  lastSnapshot = snapshot;
  schedulePoll(performance.now() - startTime);
}

/** Call the API endpoint `path` and refresh the status. Resolve as `reportFailure` does. */
export function sendCommand(httpMethod, path, params) {
  return reportFailure(async () => {
    await sendRequest(buildApiUrl(path, params), { method: httpMethod });
    await refreshStatus();
  });
}

/** Schedule the next refresh, later if the last was slow, to limit the load of a large library. */
function schedulePoll(requestDurationMs) {
  const minIntervalMs = indexingState.running ? INDEXING_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS;
  const intervalMs = Math.max(minIntervalMs, POLL_INTERVAL_FACTOR * requestDurationMs);
  clearTimeout(pollTimer);
  pollTimer = setTimeout(refreshIfVisible, Math.min(intervalMs, MAX_POLL_INTERVAL_MS));
}

/** Return a string that changes whenever the results view may be out of date. */
function getContentKey() {
  if (libraryStatus?.pictures) return libraryStatus.revision;
  const { running, error } = indexingState;
  return JSON.stringify([libraryStatus?.revision, running, error, statusError?.message]);
}

function refreshIfVisible() {
  if (!document.hidden) refreshStatus();
}

document.addEventListener("visibilitychange", refreshIfVisible);
