// Dialogs that ask for one line of text, or for a confirmation.

import { createButton, h, openModal, setChildren } from "./dom.js";

/**
 * Open a dialog with `title` and a form of `children`, the last of which submits. Return the form.
 *
 * The async `submit(event)` closes the dialog if it succeeds. Otherwise its error is shown.
 */
export function openFormDialog(title, submit, ...children) {
  const errorMessage = h("p.error-message", { role: "alert" });
  let isSubmitting = false;

  async function handleSubmit(event) {
    event.preventDefault();
    if (isSubmitting) return;
    isSubmitting = true;
    form.ariaBusy = "true";
    try {
      await submit(event);
      dialog.close();
    } catch (error) {
      errorMessage.textContent = error.message;
    } finally {
      isSubmitting = false;
      form.ariaBusy = null;
    }
  }

  const attributes = { onsubmit: handleSubmit, oninput: () => setChildren(errorMessage) };
  const form = h("form", attributes, children.slice(0, -1), errorMessage, children.at(-1));
  const dialog = openModal(title, form);
  return form;
}

/** Ask for a text, which starts as `value`, and pass it to the async `submit`. Return the input. */
export function openTextDialog({ title, label = "Name", value, action = "Save", submit }) {
  const input = h("input", { value, required: true, maxlength: 200, autocomplete: "off" });
  const submitButton = h("button.primary-button", {}, action);
  openFormDialog(title, () => submit(input.value), h("label", {}, label, input), submitButton);
  input.select();
  return input;
}

/** Ask whether to delete what is called `name`, with `explanation`, and then call `deleteItem`. */
export function openDeleteDialog(name, explanation, deleteItem) {
  const cancelButton = createButton("Cancel", () => form.closest("dialog").close());
  const buttons = h("div.row", {}, cancelButton, h("button.primary-button.danger", {}, "Delete"));
  const form = openFormDialog(`Delete “${name}”?`, deleteItem, h("p", {}, explanation), buttons);
}
