// The chips above the results: the filters of the search, and concepts that would narrow it.

import { createIcon, h } from "./dom.js";
import { formatCondition, parseAlbumName, quoteLabel } from "./format.js";
import { buildSearchUrl, routeState } from "./router.js";
import { libraryStatus } from "./status.js";

const MAX_CONCEPT_CHIPS = 10;
const VIDEO_CONDITION = "type = video";
const KIND_LABELS = {
  date: "Date",
  location: "Place",
  person: "Person",
  count: "Count",
  negation: "Exclusion",
  path: "Folder or file",
  identifier: "Code",
  list: "Any of",
  appearance: "Look",
  type: "Type",
};

/**
 * Return the filters of the current search: the phrases that its `response`, if any, interpreted,
 * and the URL's `where` conditions. Each has a `label`, an optional `kind` and `description`,
 * `isRequired`, and `paramsWithout`, the search parameters that change if it is removed.
 */
export function listFilters(response) {
  const { q, where } = routeState;
  const phraseFilters = (response?.interpretation ?? []).map((item) => ({
    label: item.phrase,
    kind: KIND_LABELS[item.kind],
    description: describePhrase(item),
    isRequired: item.is_required,
    paramsWithout: { q: replaceText(q, response.text, item.text_without) },
  }));
  const conditionFilters = where.map((condition) => ({
    label: condition === VIDEO_CONDITION ? "Videos" : formatCondition(condition),
    kind: parseAlbumName(condition) && "Album",
    description: condition,
    isRequired: true,
    paramsWithout: { where: where.filter((other) => other !== condition) },
  }));
  const unsureFilters = routeState.unsure
    ? [{ label: "Doubtful pictures", isRequired: true, paramsWithout: { unsure: "" } }]
    : [];
  return [...phraseFilters, ...conditionFilters, ...unsureFilters];
}

/** Return the query `q` with `newText` in place of `text`, its words before any "where". */
function replaceText(q, text, newText) {
  const condition = q.slice(q.indexOf(text) + text.length);
  return newText ? newText + condition : condition.replace(/^\s*where\s+/i, "");
}

function describePhrase({ condition, is_required: isRequired }) {
  if (!condition) return "Lowers the rank of such pictures";
  return `${isRequired ? "Means" : "Favours"} ${condition}`;
}

/**
 * Return a chip that removes each of `filters`, from `listFilters`.
 * If the library has videos and no filter sets the type, a chip that keeps only videos follows.
 */
export function createFilterChips(filters) {
  const chips = filters.map(({ label, kind, description, isRequired, paramsWithout }) => {
    const href = buildSearchUrl(paramsWithout);
    const attributes = { href, "aria-label": `Remove ${label}`, title: description };
    const selector = isRequired ? "a.chip.active" : "a.chip.active.preference";
    return h(selector, attributes, kind && h("small", {}, kind), label, createIcon("close"));
  });
  const { where } = routeState;
  const hasTypeFilter =
    where.includes(VIDEO_CONDITION) || filters.some(({ kind }) => kind === KIND_LABELS.type);
  if (libraryStatus?.videos && !hasTypeFilter) {
    const href = buildSearchUrl({ where: [...where, VIDEO_CONDITION] });
    chips.push(h("a.chip", { href }, createIcon("play"), "Videos"));
  }
  return chips;
}

/**
 * Return chips that require or exclude a concept: first for the visual words of the search
 * `response`, then for the most frequent concepts of its hits.
 */
export function createConceptChips(response) {
  const counts = new Map(Object.keys(response.words).map((label) => [label, response.hits.length]));
  for (const label of response.hits.flatMap((hit) => Object.keys(hit.concepts))) {
    counts.set(label, (counts.get(label) ?? 0) + 1);
  }
  const isInQuery = (label) =>
    label === routeState.q.toLowerCase() || routeState.where.includes(quoteLabel(label));
  return [...counts.keys()]
    .filter((label) => !isInQuery(label))
    .sort((a, b) => counts.get(b) - counts.get(a))
    .slice(0, MAX_CONCEPT_CHIPS)
    .map(createConceptChip);
}

function createConceptChip(label) {
  function getLinkAttributes(condition, title) {
    const href = buildSearchUrl({ where: [...routeState.where, condition] });
    return { href, "aria-label": title, title };
  }

  const condition = quoteLabel(label);
  return h(
    "span.chip",
    {},
    h("a", getLinkAttributes(condition, `Only with ${label}`), label),
    h("a.exclude", getLinkAttributes(`not ${condition}`, `Without ${label}`), createIcon("minus")),
  );
}
