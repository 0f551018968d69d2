// The dialog that teaches a concept from the pictures marked good.

import { sendData } from "./api.js";
import { createButton, h, openModal, setChildren, showToast } from "./dom.js";
import { formatCount, quoteLabel } from "./format.js";
import { buildUrl, navigateTo } from "./router.js";
import { clearMarks, getMarkedIds } from "./selection.js";
import { refreshStatus } from "./status.js";

/** Ask for a concept's name and parent, teach it, and then search for it. */
export function openTeachDialog() {
  const exampleIds = getMarkedIds("good");
  const nameInput = h("input", { required: true, placeholder: "Rex" });
  const parentInput = h("input", { placeholder: "dog" });
  const errorMessage = h("p.error-message", { role: "alert" });
  const conflictPanel = h("div.conflict", { role: "alert" });
  const submitButton = h("button.primary-button", {}, "Teach");

  /** Send the form. Without `replace`, the server will not discard examples or shadow a concept. */
  async function submitConcept({ extend = false, replace = false } = {}) {
    clearMessages();
    setSubmitting(true);
    try {
      const concept = await sendData("POST", "teach", {
        name: nameInput.value,
        is_a: parentInput.value.trim() || null,
        examples: exampleIds,
        extend,
        replace,
      });
      dialog.close();
      clearMarks();
      await refreshStatus();
      navigateTo(buildUrl({ where: quoteLabel(concept.label) }));
      showToast(`Taught “${concept.label}” from ${formatCount(concept.example_count, "example")}.`);
    } catch (error) {
      if (error.fields?.can_extend === undefined) errorMessage.textContent = error.message;
      else showConflict(error, extend);
    } finally {
      setSubmitting(false);
    }
  }

  function setSubmitting(isSubmitting) {
    submitButton.disabled = isSubmitting;
    nameInput.readOnly = isSubmitting;
    parentInput.readOnly = isSubmitting;
  }

  /** Show the server's name conflict, with a button for each way to resolve it. */
  function showConflict({ message, fields }, extend) {
    const resolveButtons = fields.can_extend
      ? [
          createButton("Add to its examples", () => submitConcept({ extend: true })),
          createButton("Replace it", () => submitConcept({ replace: true })),
        ]
      : [createButton("Use this name anyway", () => submitConcept({ extend, replace: true }))];
    const renameButton = createButton("Choose another name", () => {
      clearMessages();
      nameInput.focus();
      nameInput.select();
    });
    setChildren(conflictPanel, h("p", {}, message), h("div.row", {}, resolveButtons, renameButton));
    submitButton.hidden = true;
  }

  function clearMessages() {
    setChildren(errorMessage);
    setChildren(conflictPanel);
    submitButton.hidden = false;
  }

  function handleSubmit(event) {
    event.preventDefault();
    submitConcept();
  }

  const exampleCount = formatCount(exampleIds.length, "picture");
  // Any input clears a conflict, because its buttons apply only to the submitted name and parent.
  const form = h(
    "form",
    { onsubmit: handleSubmit, oninput: clearMessages },
    h("p.muted", {}, `From ${exampleCount} marked good. Three to ten varied ones work best.`),
    h("label", {}, "Its name", nameInput),
    h("label", {}, "It is a kind of (optional)", parentInput),
    errorMessage,
    conflictPanel,
    submitButton,
  );
  const dialog = openModal("Teach a concept", form);
}
