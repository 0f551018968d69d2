// The search box, which takes both words and conditions, and autocompletes concept names.

import { getJson } from "./api.js";
import { getElement, h, hasModifierKey, isTyping, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { activePanel } from "./results-view.js";
import { buildSearchUrl, buildUrl, navigateTo, routeEvents, routeState } from "./router.js";
import { libraryStatus } from "./status.js";

const SAMPLE_SUGGESTIONS = [
  { label: "a dog on a beach", hint: "Words, in any language", startIndex: 0 },
  { label: "person >= 2 and animal and not car", hint: "A condition", startIndex: 0 },
  { label: "sunset where not person", hint: "Words and a condition", startIndex: 0 },
];
// Matches up to the last operator, keyword, article or preposition, where a concept name can start.
const TEXT_BEFORE_NAME =
  /^.*(?:^|[(<>=:,"]|(?<![\p{L}-])(?:and|or|not|no|but|with|without|where|of|above|below|an?|the|on|in|at)\s)\s*/isu;
const NAME_PREFIX = /^\p{L}.{0,60}$/u;

const form = getElement("search");
const input = getElement("search-input");
const suggestionList = getElement("suggestions");
const clearButton = getElement("clear-search");
let suggestions = []; // each `label` replaces the input from its `startIndex` to the caret
let highlightedIndex = -1; // -1 if no suggestion is highlighted
let requestController;

function showSuggestions(newSuggestions) {
  suggestions = newSuggestions;
  setChildren(suggestionList, suggestions.map(createSuggestionItem));
  suggestionList.hidden = !suggestions.length;
  input.ariaExpanded = String(suggestions.length > 0);
  highlightSuggestion(-1);
}

function createSuggestionItem({ label, hint }, index) {
  const onclick = () => acceptSuggestion(index, { submit: true });
  const attributes = { role: "option", id: `option-${index}`, onclick };
  return h("li", attributes, h("span", {}, label), h("small", {}, hint));
}

function highlightSuggestion(index) {
  highlightedIndex = index;
  for (const [itemIndex, item] of [...suggestionList.children].entries()) {
    item.ariaSelected = String(itemIndex === index);
  }
  input.setAttribute("aria-activedescendant", index < 0 ? "" : `option-${index}`);
}

/** Move the highlight by `step`, which is 1 or -1. It wraps around through "no suggestion". */
function moveHighlight(step) {
  let index = highlightedIndex + step;
  if (index >= suggestions.length) index = -1;
  else if (index < -1) index = suggestions.length - 1;
  highlightSuggestion(index);
}

function closeSuggestions() {
  requestController?.abort();
  showSuggestions([]);
}

/** Insert the suggestion at `index` into the input, and search if `submit` is true. */
function acceptSuggestion(index, { submit }) {
  const { startIndex, label } = suggestions[index];
  input.setRangeText(label, startIndex, input.selectionStart, "end");
  closeSuggestions();
  if (submit) form.requestSubmit();
}

/** Suggest the concepts that complete the text before the caret, or samples if there is no text. */
async function updateSuggestions() {
  requestController?.abort();
  requestController = new AbortController();
  const { signal } = requestController;
  clearButton.hidden = !input.value;
  if (!input.value) {
    showSuggestions(SAMPLE_SUGGESTIONS);
    return;
  }
  // Try the last phrase, as in "traffic li", and then the last word, as in "brown ho".
  const typedText = input.value.slice(0, input.selectionStart);
  const phraseStart = typedText.match(TEXT_BEFORE_NAME)[0].length;
  const wordStart = typedText.search(/\S*$/);
  for (const startIndex of new Set([phraseStart, wordStart])) {
    const prefix = typedText.slice(startIndex);
    if (!libraryStatus || !NAME_PREFIX.test(prefix)) continue;
    const concepts = await getJson("concepts", { prefix }, signal).catch(() => []);
    if (signal.aborted) return;
    if (concepts.length) {
      showSuggestions(
        concepts.map(({ label, pictures }) => ({
          label,
          hint: formatCount(pictures, "picture"),
          startIndex,
        })),
      );
      return;
    }
  }
  showSuggestions([]);
}

function handleInputKeyDown(event) {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const isAccepting = ["Enter", "Tab"].includes(event.key) && highlightedIndex >= 0;
  if (canEnterGrid(event) && activePanel.grid.focusFirstVisible()) closeSuggestions();
  else if (step && !suggestions.length) updateSuggestions();
  else if (step) moveHighlight(step);
  else if (isAccepting) acceptSuggestion(highlightedIndex, { submit: event.key === "Enter" });
  else if (event.key === "Escape") closeSuggestions();
  else return;
  event.preventDefault();
}

/** Return whether `event` is Down or Tab, and the results on display are those of the input. */
function canEnterGrid({ key, shiftKey }) {
  const isForward = key === "ArrowDown" || (key === "Tab" && !shiftKey);
  return isForward && activePanel && !suggestions.length && input.value.trim() === routeState.q;
}

function handleSubmit(event) {
  event.preventDefault();
  closeSuggestions();
  const q = input.value.trim();
  // A new query keeps the filters, and the example if the user chose to. It resets the method,
  // because the papers' methods accept no words.
  const { like, time, box, keep, where } = routeState;
  const example = keep ? { like, time, box, keep } : {};
  navigateTo(q === routeState.q ? buildSearchUrl({}) : buildUrl({ q, ...example, where }));
  if (matchMedia("(hover: none)").matches) input.blur(); // hides the on-screen keyboard
}

function syncInputWithRoute() {
  input.value = routeState.q;
  clearButton.hidden = !input.value;
}

input.addEventListener("input", updateSuggestions);
input.addEventListener("click", () => {
  if (!input.value) updateSuggestions();
});
input.addEventListener("blur", closeSuggestions);
input.addEventListener("keydown", handleInputKeyDown);
// A click on a suggestion must not take the focus from the input.
suggestionList.addEventListener("mousedown", (event) => event.preventDefault());
form.addEventListener("submit", handleSubmit);

clearButton.addEventListener("click", () => {
  navigateTo(buildUrl());
  input.value = "";
  input.focus();
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || isTyping(event) || hasModifierKey(event)) return;
  event.preventDefault();
  input.focus();
  input.select();
});

routeEvents.addEventListener("change", syncInputWithRoute);
syncInputWithRoute();
