// The control that sorts the results by relevance, by date or by a field.

import { createButton, h } from "./dom.js";
import { capitalize } from "./format.js";
import { buildSearchUrl, isBrowsing, navigateTo, routeState } from "./router.js";
import { libraryStatus } from "./status.js";

const BUILT_IN_FIELDS = ["name", "folder", "width", "height", "rating", "sharpness", "duration"];
const FIELD_SORT_PATTERN = /^([^,]+) (asc|desc)$/;

/** Return the dropdown, and for a sort by a field, a button that reverses it. */
export function createSortControl() {
  const [, field, direction] = FIELD_SORT_PATTERN.exec(routeState.sort) ?? [];
  const defaultSort = isBrowsing() ? "date" : "";
  const currentValue = field ? `${field} asc` : routeState.sort || defaultSort;
  const createOption = (value, text) =>
    h("option", { value, selected: value === currentValue }, text);
  const createFieldGroup = (label, names) =>
    names.length > 0 &&
    h(
      "optgroup",
      { label },
      names.map((name) => createOption(`${name} asc`, capitalize(name.replaceAll("_", " ")))),
    );

  const columns = Object.keys(libraryStatus?.fields ?? {});
  const isRepeatedColumn = (name) => columns.includes(name.match(/^(.+)_as_date$/)?.[1]);
  const isOffered = (name) =>
    !columns.includes(name) && (name !== "duration" || libraryStatus?.videos);
  const select = h(
    "select",
    { onchange: () => applySort(select.value), id: "sort", "aria-label": "Sort" },
    !isBrowsing() && createOption("", "Relevance"),
    createOption("date", "Date"),
    createFieldGroup("File", BUILT_IN_FIELDS.filter(isOffered)),
    createFieldGroup(
      "Catalogue",
      columns.filter((name) => !isRepeatedColumn(name)),
    ),
  );
  // A URL can name any fields.
  if (select.value !== currentValue) select.append(createOption(currentValue, routeState.sort));

  const isAscending = direction === "asc";
  const reverseSort = () => applySort(`${field} ${isAscending ? "desc" : "asc"}`);
  return [
    h("label.dropdown", {}, h("span", {}, "Sort"), select),
    field && createButton(isAscending ? "Ascending" : "Descending", reverseSort),
  ];
}

function applySort(sort) {
  navigateTo(buildSearchUrl({ sort }));
}
