// The groups of duplicates, and the rules for selecting their files.
// The server decides which files are extra copies.

import { getJson } from "./api.js";
import { getSelectedPictures, selectedPictures, setSelected } from "./selection.js";
import { libraryStatus } from "./status.js";

const PAGE_SIZE = 1000;

export const PROTECTED_EXPLANATION =
  "An application manages this file, or it may be another file of the group, seen through a second mount.";

/** The model of the duplicates view: the groups that the server last reported. */
export class DuplicateGroups {
  groups = null; // until the first response
  #groupsByPath = new Map();

  /** With `isSimilar`, the groups are shots of one scene instead of copies. */
  constructor(isSimilar) {
    this.isSimilar = isSimilar;
  }

  /** The files of all groups that the server considers redundant. */
  get extraFiles() {
    return this.groups.flatMap(({ files }) => files.filter((file) => file.isExtra));
  }

  /** Fetch the groups, deselect files that are no longer safe, and return whether any changed. */
  async reloadGroups(signal) {
    const groups = await fetchGroups(this.isSimilar, signal);
    signal.throwIfAborted();
    const isUnchanged =
      groups.length === this.groups?.length &&
      groups.every(({ key }, index) => key === this.groups[index].key);
    if (isUnchanged) return false;

    const previousGroupsByPath = this.#groupsByPath;
    this.groups = groups;
    this.#groupsByPath = new Map();
    for (const group of groups) {
      for (const { path } of group.files) this.#groupsByPath.set(path, group);
    }
    // The user selected files of a group as it was. If it has changed, only extras stay selected.
    const unsafeFiles = getSelectedPictures().filter(({ path }) => {
      const group = this.#groupsByPath.get(path);
      if (!group) return true;
      const hasChanged = group.key !== previousGroupsByPath.get(path)?.key;
      return hasChanged && !group.filesByPath.get(path).isExtra;
    });
    setSelected(unsafeFiles, false);
    return true;
  }

  /** Return why the file at `path` cannot be added to the selection, or null if it can. */
  getRefusalReason(path) {
    const group = this.#groupsByPath.get(path);
    if (!group) return "This picture is not in a group.";
    if (group.filesByPath.get(path).isProtected) return PROTECTED_EXPLANATION;
    const hasRemainingFile = group.files.some(
      (file) => file.path !== path && !file.isProtected && !selectedPictures.has(file.path),
    );
    return hasRemainingFile ? null : "One file of each group must stay.";
  }
}

/** Fetch and parse every page of groups. Return none if there is no library yet. */
async function fetchGroups(isSimilar, signal) {
  if (!libraryStatus) return [];
  const groups = [];
  let page;
  do {
    const params = { limit: PAGE_SIZE, offset: groups.length, similar: isSimilar || null };
    page = await getJson("duplicates", params, signal);
    groups.push(...page.groups.map(parseGroup));
  } while (groups.length < page.total);
  return groups;
}

/** Convert the API's parallel arrays to an object per file. `key` changes if the group does. */
function parseGroup(group) {
  const extraPaths = new Set(group.extras);
  const protectedPaths = new Set(group.protected);
  const pathsById = Map.groupBy(group.paths, (_, index) => group.ids[index]);
  const files = group.paths.map((path, index) => {
    const id = group.ids[index];
    const [width, height, size] = group.sizes[index];
    return {
      path,
      id,
      hasCopies: pathsById.get(id).length > 1,
      width,
      height,
      size,
      edits: group.edits[index],
      isExtra: extraPaths.has(path),
      isProtected: protectedPaths.has(path),
    };
  });
  const filesByPath = new Map(files.map((file) => [file.path, file]));
  const { identical, similar } = group;
  return { files, filesByPath, identical, similar, key: JSON.stringify(group) };
}
