// DOM helpers and shared widgets. Strings always become text nodes, so a file name cannot inject
// markup.

const TOAST_BASE_DURATION_MS = 3000;
const UNDO_TOAST_BASE_DURATION_MS = 10_000;
const TOAST_MS_PER_CHARACTER = 40;

let toastTimer;

/** Return the element that has `id`, or null. */
export function getElement(id) {
  return document.getElementById(id);
}

/**
 * Create an element, in the manner of hyperscript.
 *
 * @param {string} selector The tag and its classes, as in "a.chip".
 * @param {object} attributes Keys that start with "on" add listeners. False and null are omitted.
 * @param children As for `setChildren`.
 */
export function h(selector, attributes = {}, ...children) {
  const [tagName, ...classNames] = selector.split(".");
  const element = document.createElement(tagName);
  element.classList.add(...classNames);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), value);
    } else if (value != null && value !== false) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  setChildren(element, ...children);
  return element;
}

/** Replace the children of `element`. Nested arrays are flattened, and falsy items are skipped. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

/** Return an SVG element that shows the symbol `#i-${name}` of index.html. */
export function createIcon(name) {
  const icon = getElement("menu").firstElementChild.cloneNode(true);
  icon.firstElementChild.setAttribute("href", `#i-${name}`);
  return icon;
}

/** Return a button with a text `label`, preceded by the icon `iconName` if that is given. */
export function createButton(label, onclick, iconName, selector = "button.secondary-button") {
  return h(selector, { type: "button", onclick }, iconName && createIcon(iconName), label);
}

/** Return a button that shows only an icon. `label` is its tooltip and accessible name. */
export function createIconButton(label, onclick, iconName, extraAttributes = {}) {
  const attributes = { type: "button", onclick, "aria-label": label, title: label };
  return h("button.icon-button", { ...attributes, ...extraAttributes }, createIcon(iconName));
}

/** Return a link that is styled as a button. */
export function createLinkButton(label, href) {
  return h("a.secondary-button", { href }, label);
}

/** Call `render`. If that removes the focused element, focus the new one with the same id. */
export function preserveFocus(container, render) {
  const focusedElement = document.activeElement;
  const hadFocus = container.contains(focusedElement);
  render();
  if (hadFocus && !container.contains(document.activeElement)) {
    (getElement(focusedElement.id) ?? container).focus({ preventScroll: true });
  }
}

/** Return a function that sets the one child of `element`. An equal child stays, with its focus. */
export function createContentUpdater(element) {
  let lastHtml = null;
  return (content) => {
    const html = content?.outerHTML ?? "";
    if (html !== lastHtml) preserveFocus(element, () => setChildren(element, content));
    lastHtml = html;
  };
}

/** Return the placeholder for an empty or failed view. The icon "alert" makes it an ARIA alert. */
export function createNotice(iconName, title, ...children) {
  const role = iconName === "alert" ? "alert" : null;
  return h("section.notice", { role }, createIcon(iconName), h("h2", {}, title), children);
}

/** Return a notice with `error.message`, followed by the buttons or links in `actions`. */
export function createErrorNotice(title, error, ...actions) {
  return createNotice("alert", title, h("p", {}, error.message), h("div.row", {}, actions));
}

/** Return a loading indicator with the text `label`. */
export function createSpinner(label) {
  return h("p.spinner", { role: "status" }, label);
}

/** Return a section with the heading `title`, styled as a card. */
export function createCard(title, ...children) {
  return h("section.card", { "aria-label": title }, h("h2", {}, title), children);
}

/**
 * Append `renderItem(item)` to `parent` for the first `batchSize` of `items`.
 *
 * @returns A "Show more" button that appends the next batch. It is hidden after the last one.
 */
export function renderInBatches(parent, items, renderItem, batchSize) {
  const moreButton = createButton("Show more", renderNextBatch);
  let offset = 0;

  function renderNextBatch() {
    const batch = items.slice(offset, offset + batchSize);
    offset += batchSize;
    parent.append(...batch.map(renderItem));
    moreButton.hidden = offset >= items.length;
  }

  renderNextBatch();
  return moreButton;
}

/** Show `text` for a few seconds, in place of any previous toast. `onUndo` adds an Undo button. */
export function showToast(text, onUndo) {
  const toast = getElement("toast");
  const hideToast = () => toast.togglePopover(false);
  // Reopening the popover moves it above any open dialog.
  hideToast();
  toast.togglePopover(true);
  const isInert = getElement("detail").open; // as is everything outside a modal dialog
  const undoButton = onUndo && !isInert ? h("button", { onclick: onUndo }, "Undo") : null;
  undoButton?.addEventListener("click", hideToast);
  setChildren(toast, text, undoButton);
  clearTimeout(toastTimer);
  const baseDurationMs = onUndo ? UNDO_TOAST_BASE_DURATION_MS : TOAST_BASE_DURATION_MS;
  toastTimer = setTimeout(hideToast, baseDurationMs + TOAST_MS_PER_CHARACTER * text.length);
}

/** Call the async `action`. Resolve to whether it succeeded, and show a toast if it did not. */
export async function reportFailure(action) {
  try {
    await action();
    return true;
  } catch (error) {
    showToast(error.message);
    return false;
  }
}

/** Open and return a modal dialog, which removes itself from the document when it closes. */
export function openModal(title, ...children) {
  const dialog = h("dialog.modal", { "aria-label": title, onclose: () => dialog.remove() });
  const closeButton = createIconButton("Close", () => dialog.close(), "close");
  setChildren(dialog, h("h2", {}, title), children, closeButton);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Copy `text` and show `successMessage`. If that fails, show `text` for copying by hand. */
export async function copyToClipboard(text, successMessage) {
  try {
    await navigator.clipboard.writeText(text);
    showToast(successMessage);
  } catch {
    // Browsers deny clipboard access to a page that another host serves without HTTPS.
    const textArea = h("textarea", { rows: 8, readonly: true, "aria-label": "Text to copy" }, text);
    openModal("Copy this", textArea);
    textArea.select();
  }
}

/** Return whether the target of the keyboard `event` is a control that takes typed input. */
export function isTyping(event) {
  return event.target.matches("textarea, select, input:not([type=checkbox])");
}

/** Return whether Ctrl, Meta or Alt was pressed during `event`. Shift does not count. */
export function hasModifierKey(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
}
