// Converts between dates and offsets in the matches of a search that is sorted by date.

import { getJson } from "./api.js";
import { formatMonth } from "./format.js";
import { libraryStatus } from "./status.js";

const UNDATED = "undated";

/** Return the month of `hit`, such as "2021-06", or UNDATED. */
export function getHitMonth(hit) {
  return hit.date?.slice(0, "YYYY-MM".length) ?? UNDATED;
}

/** Return the heading of `month`, such as "June 2021". */
export function formatMonthHeading(month) {
  return month === UNDATED ? "Undated" : formatMonth(`${month}-01T00:00`);
}

/**
 * The `months` of one search, newest first, each with its `month`, `count` and first `offset`.
 *
 * A position is a month and an index in it, as in "2021-06.40". Unlike an offset, it stays valid
 * when pictures of other months are added.
 */
export class MonthIndex {
  months = [];
  pictureCount = 0;

  /** Resolve to the index for the `searchParams` of /api/search. */
  static async load(searchParams, signal) {
    const revision = libraryStatus?.revision;
    return new MonthIndex(await getJson("months", searchParams, signal), revision);
  }

  constructor(monthCounts, revision) {
    this.revision = revision;
    for (const { month, pictures } of monthCounts) {
      this.months.push({ month: month ?? UNDATED, count: pictures, offset: this.pictureCount });
      this.pictureCount += pictures;
    }
  }

  /** Return the entry of `months` that contains `offset`, or the last one if none does. */
  findMonth(offset) {
    return this.months.findLast((entry) => entry.offset <= offset);
  }

  /** Return the position of `offset`, which is "" for the first match. */
  getPosition(offset) {
    const entry = offset > 0 && this.findMonth(offset);
    if (!entry) return "";
    return offset === entry.offset ? entry.month : `${entry.month}.${offset - entry.offset}`;
  }

  /** Return the offset of `position`. A month without matches leads to the next older one. */
  getOffset(position) {
    const [month, indexText] = position.split(".");
    const isNotNewer = (entry) => entry.month.slice(0, month.length) <= month; // may be a year
    const entry = (month !== UNDATED && this.months.find(isNotNewer)) || this.months.at(-1);
    if (!entry) return 0;
    const index = entry.month === month ? Math.max(0, parseInt(indexText) || 0) : 0;
    return entry.offset + Math.min(index, entry.count - 1);
  }
}
