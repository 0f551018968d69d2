// Formatting of numbers, dates, paths and concept labels.

const BYTE_UNITS = ["bytes", "kB", "MB", "GB", "TB"];
const MONTH_FORMAT = new Intl.DateTimeFormat("en", { month: "long", year: "numeric" });
const DATE_FORMAT = new Intl.DateTimeFormat("en-GB", { dateStyle: "long" });
const DATE_TIME_FORMAT = new Intl.DateTimeFormat("en-GB", {
  dateStyle: "long",
  timeStyle: "short",
});

/** Return `value` with thousands separators, as in "1,200". */
export function formatNumber(value) {
  return value.toLocaleString("en");
}

/** Return `count` followed by the matching form of a noun, as in "2 pictures". */
export function formatCount(count, singular, plural = `${singular}s`) {
  return `${formatNumber(count)} ${count === 1 ? singular : plural}`;
}

/** Return a `fraction` between 0 and 1 as a whole percentage, as in "87%". */
export function formatPercent(fraction) {
  return `${Math.round(fraction * 100)}%`;
}

/** Return `byteCount` in decimal units with three significant digits, as in "1.25 MB". */
export function formatBytes(byteCount) {
  const exponent = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log10(byteCount || 1) / 3));
  const amount = Number((byteCount / 1000 ** exponent).toPrecision(3));
  return `${amount} ${BYTE_UNITS[exponent]}`;
}

/** Return `seconds` as on a video player, as in "0:07" or "1:02:03". */
export function formatDuration(seconds) {
  const wholeSeconds = Math.floor(seconds);
  const hours = Math.floor(wholeSeconds / 3600);
  const minutes = Math.floor(wholeSeconds / 60) % 60;
  const padNumber = (value) => String(value).padStart(2, "0");
  const prefix = hours ? `${hours}:${padNumber(minutes)}` : minutes;
  return `${prefix}:${padNumber(wholeSeconds % 60)}`;
}

/** Return the month of `isoDate`, as in "June 2021". */
export function formatMonth(isoDate) {
  return MONTH_FORMAT.format(new Date(isoDate));
}

/** Return the date and time of `isoDate`, as in "15 June 2021 at 14:30", or the part it has. */
export function formatDateTime(isoDate) {
  const [year, month, day] = isoDate.split("-");
  if (!month) return year;
  if (!day) return formatMonth(`${isoDate}-01T00:00`);
  if (!day.includes("T")) return DATE_FORMAT.format(new Date(`${isoDate}T00:00`));
  return DATE_TIME_FORMAT.format(new Date(isoDate));
}

/** Return `text` with its first character in upper case. */
export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Return the last component of a POSIX or Windows `path`. */
export function getFileName(path) {
  const separator = path.startsWith("/") ? "/" : /[\\/]/;
  return path.split(separator).at(-1);
}

/** Return `label` as a quoted string of the condition language. */
export function quoteLabel(label) {
  return `"${label.replaceAll('"', '""')}"`;
}

/** Return the name of the album that `condition` selects, or null for any other condition. */
export function parseAlbumName(condition) {
  const match = condition.match(/^(?:built_in_)?albums? = ("(?:[^"]|"")*")$/);
  return match && unquoteCondition(match[1]);
}

/** Return a short name for `condition`: its album or place if a view wrote it, or its label. */
export function formatCondition(condition) {
  const albumName = parseAlbumName(condition);
  if (albumName) return albumName;
  const [, label] = condition.match(/^location = "((?:[^"]|"")*)"/) ?? [];
  const operators = condition.replace(/location = "(?:[^"]|"")*"/g, "");
  if (!label || !/^( or | and not |[()])*$/.test(operators)) return unquoteCondition(condition);
  const place = label.replaceAll('""', '"');
  const [name] = place.split(", ");
  if (operators.startsWith(" and not (")) return `Part of ${name}`;
  return operators.includes(" or ") ? `${name} and other places` : place;
}

/** Return `condition` without its quotes if it is a single, possibly negated, label. */
function unquoteCondition(condition) {
  const match = condition.match(/^(not )?"((?:[^"]|"")*)"$/);
  if (!match) return condition;
  const [, negation = "", label] = match;
  return negation + label.replaceAll('""', '"');
}
