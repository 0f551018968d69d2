// The card that switches face recognition on and off, and erases its data.

import {
  createButton,
  createCard,
  createContentUpdater,
  h,
  openModal,
  reportFailure,
  setChildren,
  showToast,
} from "./dom.js";
import { formatCount } from "./format.js";
import { sendChange } from "./people-api.js";
import { createProgressBar } from "./progress-bar.js";
import { indexingState, libraryStatus, sendCommand, statusEvents } from "./status.js";

const STORED_DATA_STATEMENT =
  "Semblant can find the faces in your pictures and group them into people, whom you can name " +
  "and search for. For each face, it stores where it is and a list of numbers that can recognise " +
  "that person, which is biometric data. That stays in the library on this computer, and no " +
  "export holds the numbers. Nobody's age, gender or any other trait is inferred.";

/** Return an element with the card, which follows the status until `signal` aborts. */
export function createFaceSettings(signal) {
  const cardSlot = h("div");
  const progressSlot = h("div");
  const updateCard = createContentUpdater(cardSlot);

  function renderStatus() {
    updateCard(createSettingsCard());
    setChildren(progressSlot, libraryStatus?.faces && indexingState.running && createProgressBar());
  }

  statusEvents.addEventListener("change", renderStatus, { signal });
  renderStatus();
  return h("div.cards", {}, cardSlot, progressSlot);
}

function createSettingsCard() {
  const isOn = Boolean(libraryStatus?.faces);
  const { running, error, report } = indexingState;
  const pendingCount = libraryStatus?.pending.faces ?? 0;
  const faceNotes = report?.notes.filter((note) => /\bfaces\b/i.test(note)) ?? [];
  const failures = isOn ? [error, ...faceNotes] : [];
  const failureMessages = failures
    .filter(Boolean)
    .map((text) => h("p.error-message", { role: "alert" }, text));
  const faceSwitch = h("input", {
    type: "checkbox",
    role: "switch",
    checked: isOn,
    disabled: !libraryStatus,
    id: "face-switch",
    onchange: async () => {
      if (!(await requestFaces(faceSwitch.checked))) faceSwitch.checked = isOn;
    },
  });
  const statement = h(
    "details",
    { open: !isOn },
    h("summary", {}, "What is stored"),
    h("p.muted", {}, STORED_DATA_STATEMENT),
    h(
      "p.muted",
      {},
      "Switching it on downloads two small models, once. Switching it off keeps what was found.",
    ),
    libraryStatus && createButton("Erase all face data…", openEraseDialog),
  );
  const card = createCard(
    "Face recognition",
    h("label.checkbox", {}, faceSwitch, "Find faces"),
    statement,
    failureMessages,
    !running &&
      pendingCount > 0 &&
      h("p.muted", {}, `${formatCount(pendingCount, "picture")} to go.`),
    !running && failureMessages.length > 0 && createButton("Try again", () => requestFaces(true)),
  );
  card.classList.add("face-settings");
  return card;
}

function requestFaces(isOn) {
  return sendCommand("POST", "index", { faces: isOn });
}

function openEraseDialog() {
  async function eraseFaces() {
    dialog.close();
    const { face_count: faceCount } = await sendChange("DELETE", "faces");
    showToast(`Erased ${formatCount(faceCount, "face")}. Face recognition is off.`);
  }

  const warning =
    "This erases every face, the names that you gave and your corrections, and switches face " +
    "recognition off. It cannot be undone. Your pictures are not changed.";
  const dialog = openModal(
    "Erase all face data?",
    h("p", {}, warning),
    h(
      "div.row",
      {},
      createButton("Cancel", () => dialog.close()),
      createButton("Erase", () => reportFailure(eraseFaces), null, "button.primary-button.danger"),
    ),
  );
}
