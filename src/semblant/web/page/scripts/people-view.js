// The view of all people, for naming, merging and hiding them.

import {
  createButton,
  createIconButton,
  createLinkButton,
  createNotice,
  getElement,
  h,
  reportFailure,
  setChildren,
} from "./dom.js";
import { createFaceSettings } from "./face-settings.js";
import { formatCount, formatNumber } from "./format.js";
import { PagedGrid } from "./paged-grid.js";
import { buildFaceUrl, buildPersonUrl, mergePeople, setPeopleHidden } from "./people-api.js";
import { openNameDialog } from "./people-dialogs.js";
import { renderPersonView } from "./person-view.js";
import { buildUrl, routeState } from "./router.js";
import { libraryStatus } from "./status.js";
import { createRetryingImage } from "./tile.js";

const CARD_ASPECT_RATIO = 0.74;

let savedPosition = { scrollY: 0, itemCount: 0 }; // for returning from a person's page

/** Render the people, or the one that the URL names, in `container`, until `signal` aborts. */
export function renderPeopleView(container, signal, isHistoryTraversal) {
  if (routeState.person) {
    renderPersonView(container, signal);
    return;
  }
  const showsHidden = Boolean(routeState.hidden);
  const otherListLink = showsHidden
    ? createLinkButton("All people", buildUrl({ view: "people" }))
    : createLinkButton("Hidden people", buildUrl({ view: "people", hidden: 1 }));
  const title = h("h1", {}, showsHidden ? "Hidden people" : "People");
  const emptySlot = h("div");
  setChildren(
    container,
    h("header.view-header", {}, title, otherListLink),
    !showsHidden && createFaceSettings(signal),
    emptySlot,
  );
  if (!libraryStatus) return;

  const selection = new PeopleSelection(showsHidden, signal);
  let positionToRestore = isHistoryTraversal ? savedPosition : null;
  const peopleGrid = new PagedGrid({
    label: "People",
    path: "people",
    params: { hidden: showsHidden },
    initialCount: positionToRestore?.itemCount,
    aspectRatio: CARD_ASPECT_RATIO,
    createTile: (person) => createPersonCard(person, selection),
    onLoad: () => {
      selection.keepListed(peopleGrid.items);
      setChildren(emptySlot, !peopleGrid.items.length && createEmptyNotice(showsHidden));
      if (positionToRestore) scrollTo(0, positionToRestore.scrollY);
      positionToRestore = null;
    },
    signal,
  });
  container.append(...peopleGrid.elements);
  signal.addEventListener("abort", () => {
    savedPosition = { scrollY, itemCount: peopleGrid.items.length };
  });
}

function createEmptyNotice(showsHidden) {
  if (showsHidden) return createNotice("person", "Nobody is hidden");
  return libraryStatus?.faces && createNotice("person", "No people yet");
}

function createPersonCard(person, selection) {
  function toggleSelected(event) {
    event.preventDefault();
    selection.togglePerson(person);
  }

  function handleKeyDown(event) {
    if (event.key === " ") {
      toggleSelected(event);
    } else if (event.key === "n") {
      event.preventDefault();
      openNameDialog(person);
    }
  }

  const pictureCount = formatCount(person.picture_count, "picture");
  const linkAttributes = {
    href: buildPersonUrl(person.id),
    "aria-label": `${person.name ?? "Unnamed person"}, ${pictureCount}`,
    onclick: (event) => {
      if (selection.size && event.detail > 0) toggleSelected(event);
    },
    onkeydown: handleKeyDown,
  };
  const nameButton = h(
    person.name ? "button.name" : "button.name.unnamed",
    { type: "button", tabindex: -1, title: person.name, onclick: () => openNameDialog(person) },
    person.name ?? "Add a name",
  );
  const card = h(
    "div.face-card",
    { role: "listitem", "data-person": person.id },
    h("a.avatar", linkAttributes, createRetryingImage(buildFaceUrl(person.face_id), "", "")),
    createIconButton("Select", toggleSelected, "check", { tabindex: -1, "data-action": "check" }),
    nameButton,
    h("small", {}, pictureCount),
  );
  selection.updateCard(card);
  return card;
}

/** The selected people, and the floating bar with their actions. */
class PeopleSelection {
  #peopleById = new Map();
  #label = h("span", { role: "status" });
  #mergeButton = createButton(
    "Merge",
    () => this.#applyAction(mergeIntoBestKnown),
    null,
    "button.primary-button",
  );
  #bar;

  /** The bar lists the people again if `areHidden`, and else hides them. `signal` removes it. */
  constructor(areHidden, signal) {
    const toggleHidden = (people) =>
      setPeopleHidden(
        people.map(({ id }) => id),
        !areHidden,
      );
    this.#bar = h(
      "section.action-bar",
      { "aria-label": "Selected people", hidden: true },
      createIconButton("Clear the selection", () => this.keepListed([]), "close"),
      this.#label,
      createButton(areHidden ? "Show again" : "Hide", () => this.#applyAction(toggleHidden)),
      this.#mergeButton,
    );
    getElement("action-bars").append(this.#bar);
    signal.addEventListener("abort", () => this.#bar.remove());
  }

  get size() {
    return this.#peopleById.size;
  }

  togglePerson(person) {
    if (!this.#peopleById.delete(person.id)) this.#peopleById.set(person.id, person);
    this.#render();
  }

  /** Keep only those selected people who are among `people`, and take their current values. */
  keepListed(people) {
    const selectedPeople = people.filter(({ id }) => this.#peopleById.has(id));
    this.#peopleById = new Map(selectedPeople.map((person) => [person.id, person]));
    this.#render();
  }

  /** Show on `card` whether its person is selected. */
  updateCard(card) {
    const isSelected = this.#peopleById.has(Number(card.dataset.person));
    card.querySelector("[data-action=check]").ariaPressed = isSelected;
    card.classList.toggle("selected", isSelected);
  }

  async #applyAction(action) {
    const people = [...this.#peopleById.values()];
    if (await reportFailure(() => action(people))) this.keepListed([]);
  }

  #render() {
    this.#bar.hidden = !this.size;
    this.#label.textContent = `${formatNumber(this.size)} selected`;
    this.#mergeButton.disabled = this.size < 2;
    for (const card of document.querySelectorAll("[data-person]")) this.updateCard(card);
  }
}

/** Merge `people` into the named one with the most pictures. Several names need confirmation. */
async function mergeIntoBestKnown(people) {
  const [target, ...others] = people.toSorted(
    (a, b) => Boolean(b.name) - Boolean(a.name) || b.picture_count - a.picture_count,
  );
  const otherNames = others.map(({ name }) => name).filter((name) => name && name !== target.name);
  if (otherNames.length && !confirm(`Merge ${otherNames.join(", ")} into ${target.name}?`)) return;
  await mergePeople(
    target.id,
    others.map(({ id }) => id),
  );
}
