// The model of a library's places, and the conditions that select any set of them.

/**
 * Link the `places` of /api/places, and return the top-level ones. Each place gets `parentPlace`,
 * `children`, and `markerCount`: how many of it and its descendants have pictures of their own.
 */
export function buildPlaceTree(places) {
  const placesByLocation = new Map(places.map((place) => [place.location, place]));
  for (const place of places) {
    const parentPlace = placesByLocation.get(place.parent);
    Object.assign(place, { parentPlace, children: [], markerCount: 0 });
    parentPlace?.children.push(place);
    if (!place.own_pictures) continue;
    for (const container of listHierarchy(place)) container.markerCount += 1;
  }
  return places.filter(({ parentPlace }) => !parentPlace);
}

/** Return `place` and its descendants, as far as they have pictures of their own. */
export function listMarkedPlaces(place) {
  return [...(place.own_pictures ? [place] : []), ...place.children.flatMap(listMarkedPlaces)];
}

/** Return the smallest place that contains all of `places`, or undefined if there is none. */
function findCommonPlace(places) {
  const counts = countByContainer(places);
  return listHierarchy(places[0]).find((place) => counts.get(place) === places.length);
}

/** Return the name of the place that `places` fill, or of their largest part, as in "Italy +2". */
export function formatPlacesName(places) {
  const commonPlace = findCommonPlace(places);
  if (places.length === 1 || commonPlace?.markerCount === places.length) return commonPlace.name;
  const pictureCounts = new Map(); // by the parts of `commonPlace`, or by country
  for (const place of places) {
    const part =
      listHierarchy(place).find(({ parentPlace }) => parentPlace === commonPlace) ?? place;
    pictureCounts.set(part, (pictureCounts.get(part) ?? 0) + place.own_pictures);
  }
  const [[largestPart]] = [...pictureCounts].sort((a, b) => b[1] - a[1]);
  return `${largestPart.name} +${pictureCounts.size - 1}`;
}

/** Return a short condition for the own pictures of `places`, which must all have some. */
export function buildPlacesCondition(places) {
  const selectedPlaces = new Set(places);
  const selectedCounts = countByContainer(places);

  /** Return alternatives for the selected part of `place`, or for the rest if not `isSelected`. */
  function listConditions(place, isSelected) {
    const selectedCount = selectedCounts.get(place) ?? 0;
    const count = isSelected ? selectedCount : place.markerCount - selectedCount;
    if (!count) return [];
    if (count === place.markerCount) return [place.condition];
    const listChildConditions = (flag) =>
      place.children.flatMap((each) => listConditions(each, flag));
    if (!place.own_pictures || selectedPlaces.has(place) !== isSelected) {
      return listChildConditions(isSelected);
    }
    return [`${place.condition} and not (${listChildConditions(!isSelected).join(" or ")})`];
  }

  const commonPlace = findCommonPlace(places);
  const countries = [...selectedCounts.keys()].filter(({ parentPlace }) => !parentPlace);
  const roots = commonPlace ? [commonPlace] : countries;
  return roots.flatMap((place) => listConditions(place, true)).join(" or ");
}

/** Return `place` and each place that contains it, up to its country. */
function listHierarchy(place) {
  return place ? [place, ...listHierarchy(place.parentPlace)] : [];
}

/** Return a Map from each place to the number of `places` that it is or contains. */
function countByContainer(places) {
  const counts = new Map();
  for (const place of places.flatMap(listHierarchy))
    counts.set(place, (counts.get(place) ?? 0) + 1);
  return counts;
}
