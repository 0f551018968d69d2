// The dialogs that name a person, and that say whose a face is.

import { createButton, h, openModal, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { buildFaceUrl, fetchNamedPeople, mergePeople, moveFace, sendChange } from "./people-api.js";

const NAME_COLLATOR = new Intl.Collator("en", { sensitivity: "accent" });

/** Ask for the name of `person`. If somebody has it already, offer to merge the two. */
export function openNameDialog(person) {
  const saveName = (name) => sendChange("PATCH", `people/${person.id}`, { name: name || null });
  openNameForm("Name this person", person.face_id, person.name, (name, namesakes) => {
    const otherPeople = namesakes.filter(({ id }) => id !== person.id);
    const mergeChoices = otherPeople.map((other) => ({
      ...describeNamesake(other, "Merge with"),
      apply: () => mergePeople(other.id, [person.id]),
    }));
    return [...mergeChoices, { label: "Keep as another person", apply: () => saveName(name) }];
  });
}

/** Ask whose `face` is, and move it to that person. */
export function openFaceDialog(face) {
  openNameForm("Who is this?", face.id, "", (name, namesakes) => {
    if (!namesakes.length) throw new Error("Choose somebody whom you have named in People.");
    return namesakes.map((person) => ({
      ...describeNamesake(person, "Move to"),
      apply: () => moveFace(face, person.id),
    }));
  });
}

function describeNamesake({ name, picture_count: pictureCount, face_id: faceId }, verb) {
  return { label: `${verb} ${name} (${formatCount(pictureCount, "picture")})`, faceId };
}

/**
 * Open a form for a name, which suggests the known ones, under the crop of `faceId`.
 *
 * `listChoices(name, namesakes)` gets the people who have the submitted name, and returns objects
 * with a `label`, an optional `faceId` and an async `apply`. A sole choice is applied at once.
 */
function openNameForm(title, faceId, initialName, listChoices) {
  const nameInput = h("input", { value: initialName, list: "known-names", autocomplete: "off" });
  const nameList = h("datalist", { id: "known-names" });
  const errorMessage = h("p.error-message", { role: "alert" });
  const choicePanel = h("div.conflict", { role: "alert" });
  const submitButton = h("button.primary-button", {}, "Save");

  /** Call the async `action` with the form disabled, and show its error, if any. */
  async function runAction(action) {
    setChildren(errorMessage);
    submitButton.disabled = true;
    try {
      await action();
    } catch (error) {
      errorMessage.textContent = error.message;
    } finally {
      submitButton.disabled = false;
    }
  }

  async function applyChoice(choice) {
    await choice.apply();
    dialog.close();
  }

  function createChoiceButton(choice) {
    const button = createButton(choice.label, () => runAction(() => applyChoice(choice)));
    if (choice.faceId)
      button.prepend(h("img.avatar", { src: buildFaceUrl(choice.faceId), alt: "" }));
    return button;
  }

  async function submitName() {
    const name = nameInput.value.trim();
    const people = await fetchNamedPeople();
    const namesakes = people.filter((person) => NAME_COLLATOR.compare(person.name, name) === 0);
    const choices = listChoices(name, namesakes);
    if (choices.length === 1) {
      await applyChoice(choices[0]);
      return;
    }
    const buttons = choices.map(createChoiceButton);
    setChildren(choicePanel, h("p", {}, `Somebody is called ${name} already.`), buttons);
    submitButton.hidden = true;
    buttons[0].focus();
  }

  function handleSubmit(event) {
    event.preventDefault();
    runAction(submitName);
  }

  function clearChoices() {
    setChildren(choicePanel);
    submitButton.hidden = false;
  }

  const form = h(
    "form.name-form",
    { onsubmit: handleSubmit, oninput: clearChoices },
    h("img.avatar", { src: buildFaceUrl(faceId), alt: "" }),
    h("label", {}, "Name", nameInput),
    nameList,
    errorMessage,
    choicePanel,
    submitButton,
  );
  const dialog = openModal(title, form);
  nameInput.select();
  fetchNamedPeople().then(
    (people) =>
      setChildren(
        nameList,
        people.map(({ name }) => h("option", { value: name })),
      ),
    (error) => setChildren(errorMessage, error.message),
  );
}
