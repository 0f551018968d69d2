// The client of the server's HTTP API.

/** Return `params` as URLSearchParams. An array repeats its key. Null and "" are omitted. */
export function encodeParams(params) {
  const entries = Object.entries(params).flatMap(([name, values]) =>
    [values].flat().map((value) => [name, value]),
  );
  return new URLSearchParams(entries.filter(([, value]) => value != null && value !== ""));
}

/** Return the relative URL of the API endpoint `path`, with `params` as its query string. */
export function buildApiUrl(path, params = {}) {
  return `api/${path}?${encodeParams(params)}`;
}

/**
 * Return the URL of a picture's preview, or of the frame at a video's `time`.
 * It is a thumbnail, unless `size` is "large".
 */
export function buildPreviewUrl({ id, digest, time }, size) {
  return buildApiUrl(`pictures/${encodeURIComponent(id)}/preview`, {
    size,
    time,
    v: digest?.slice(0, 16),
  });
}

/** Return the URL of the original's pixels in `box`, scaled down to at most `size` a side. */
export function buildRegionUrl({ id, digest }, box, size) {
  const params = { box: box.join(), size, v: digest?.slice(0, 16) };
  return buildApiUrl(`pictures/${encodeURIComponent(id)}/region`, params);
}

/**
 * Call `fetch(url, options)` and return the response if it is successful.
 *
 * @throws {Error} With the server's message, the HTTP `status`, and the other `fields` of the
 *   response body. After a network failure, the error has no `status`.
 */
export async function sendRequest(url, options) {
  const response = await fetch(url, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("Semblant does not answer. Is it still running?");
  });
  if (response.ok) return response;
  const { detail, ...fields } = await response.json().catch(() => ({}));
  const message =
    response.status === 401
      ? "Semblant was restarted. Open the address that it printed, or reload and enter its token."
      : (detail ?? "Something went wrong. The server's log has the cause.");
  throw Object.assign(new Error(message), { status: response.status, fields });
}

/** GET the API endpoint `path` with the query `params`, and return the parsed response. */
export async function getJson(path, params, signal) {
  const response = await sendRequest(buildApiUrl(path, params), { signal });
  return response.json();
}

/**
 * Send `data`, a Blob or a JSON value, to the endpoint `path` with `httpMethod`.
 * Return the parsed response, or null if it has no content.
 */
export async function sendData(httpMethod, path, data = {}) {
  const body =
    data instanceof Blob ? data : new Blob([JSON.stringify(data)], { type: "application/json" });
  const response = await sendRequest(`api/${path}`, { method: httpMethod, body });
  return response.status === 204 ? null : response.json();
}
