// Text for the records of `hit.evidence`, whose fields semblant/datatypes/evidence.py defines.

import { capitalize, formatCount, formatDateTime, formatDuration, getFileName } from "./format.js";

const MAX_VALUE_LENGTH = 100; // in characters
const MIN_CERTAIN_CONFIDENCE = 0.8;
const MIN_PROBABLE_CONFIDENCE = 0.5;
const MATCH_STRENGTHS = [
  { minProbability: 0.75, text: "Strong match" },
  { minProbability: 0.4, text: "Good match" },
  { minProbability: 0.1, text: "Possible match" },
  { minProbability: 0, text: "Weak match" },
];
const IRREGULAR_PLURALS = new Map([
  ["person", "people"],
  ["knife", "knives"],
  ["mouse", "mice"],
  ["sheep", "sheep"],
  ["skis", "pairs of skis"],
  ["scissors", "pairs of scissors"],
]);
// The phrase for a field's value. Any other field is shown as "name: value".
const FIELD_FORMATTERS = new Map([
  ["taken", (value) => `taken ${formatDateTime(value.replace(/T00:00:00$/, ""))}`],
  ["location", (value) => `taken in ${value}`],
  ["camera", (value) => `taken with ${value}`],
  ["people", (value) => `tagged ${value}`],
  ["type", (value) => `a ${value}`],
  ["duration", (value) => `lasts ${formatDuration(value)}`],
]);

/** Return how well `hit` matches, as in "Strong match", or null if it has no probability. */
export function describeStrength({ probability }) {
  if (probability == null) return null;
  return MATCH_STRENGTHS.find(({ minProbability }) => probability >= minProbability).text;
}

/** Return `{ heading, lines }`, the strings that describe one record of a hit's `evidence`. */
export function describeEvidence(evidence) {
  switch (evidence.kind) {
    case "text":
      return { heading: "Your words", lines: describeTerm(evidence) };
    case "example":
      return { heading: "The example", lines: describeTerm(evidence) };
    case "crop":
      return { heading: "The boxed part", lines: describeTerm(evidence) };
    case "paper":
      return { heading: capitalize(evidence.method), lines: describePaperMatch(evidence) };
    case "feedback":
      return { heading: "Your marks", lines: describeFeedback(evidence) };
    case "condition":
      return { heading: "The condition", lines: describeCondition(evidence) };
    default:
      throw new Error(`Unknown evidence kind: ${evidence.kind}`);
  }
}

/** Describe what was found, or else where the picture looks most like the term. */
function describeTerm(evidence) {
  const { region, text_line: textLine } = evidence;
  const lines = evidence.concepts.map((match) => describeConcept(match, match.label));
  if (textLine) lines.unshift(describeTextLine(textLine));
  if (evidence.matches_user_text) lines.push("found in its title, caption or catalogue");
  if (lines.length) return lines;
  return [region ? `looks most like it at the ${region.position}` : "looks like it as a whole"];
}

function describePaperMatch(evidence) {
  const lines = [];
  if (evidence.region_votes !== null) {
    lines.push(formatCount(evidence.region_votes, "matching region"));
  }
  lines.push(`distance ${evidence.distance.toFixed(2)}`);
  if (evidence.nearest_descriptors.length) {
    lines.push(`most alike in ${evidence.nearest_descriptors.join(", ")}`);
  }
  if (evidence.visual_words?.length) {
    lines.push(`visual words ${evidence.visual_words.join(", ")}`);
  }
  if (evidence.in_result_set !== null) {
    lines.push(`${evidence.in_result_set ? "in" : "outside"} the query's result set`);
  }
  return lines;
}

/** Describe feedback in the page's terms: "good" for relevant and "bad" for irrelevant. */
function describeFeedback(evidence) {
  if (evidence.is_marked_relevant) return ["you marked it good"];
  if (evidence.nearest_mark === null) return ["like no marked picture"];
  const [direction, mark] = evidence.adjustment > 0 ? ["higher", "good"] : ["lower", "bad"];
  return [`ranks ${direction}: it is like ${getFileName(evidence.nearest_mark)}, marked ${mark}`];
}

function describeCondition({ concepts, fields, people = [], text_line: textLine }) {
  const lines = people.map(({ name, source }) =>
    source === "face" ? `the face of ${name}` : `${name}, named in its metadata`,
  );
  if (textLine) lines.push(describeTextLine(textLine));
  for (const { label, qualifier, match } of concepts) {
    lines.push(match ? describeConcept(match, label) : `no ${label} ${qualifier ?? "found"}`);
  }
  lines.push(...fields.filter(({ name }) => !(textLine && name === "text")).map(describeField));
  return lines.length ? lines : ["true of this picture"];
}

function describeTextLine({ text }) {
  return `shows the text “${truncateText(text)}”`;
}

/** Return "probably a dog", or "3 animals (dog)" if `requestedLabel` is an ancestor's. */
function describeConcept({ label, confidence, source, count }, requestedLabel) {
  const subject = formatObjectCount(count, requestedLabel);
  const details = [label !== requestedLabel && label, source === "given" && "your own label"]
    .filter(Boolean)
    .join(", ");
  const phrase = details ? `${subject} (${details})` : subject;
  if (confidence >= MIN_CERTAIN_CONFIDENCE) return phrase;
  return `${confidence >= MIN_PROBABLE_CONFIDENCE ? "probably" : "possibly"} ${phrase}`;
}

/** Return "a dog" or "2 dogs", or just `label` if `count` is 0, which means not counted. */
function formatObjectCount(count, label) {
  if (count > 1) {
    const regularPlural = /(s|x|ch|sh)$/.test(label) ? `${label}es` : `${label}s`;
    return formatCount(count, label, IRREGULAR_PLURALS.get(label) ?? regularPlural);
  }
  if (!count || IRREGULAR_PLURALS.get(label)?.startsWith("pairs")) return label;
  return `${/^[aeiou]/.test(label) ? "an" : "a"} ${label}`;
}

function describeField({ name, value }) {
  // A catalogue's column can have the name of a built-in field, and another type.
  const isBuiltIn = name !== "taken" || /^\d{4}(-\d\d){0,2}(T|$)/.test(value);
  const formatValue = isBuiltIn && FIELD_FORMATTERS.get(name);
  const text = truncateText(String(value));
  return formatValue ? formatValue(text) : `${name}: ${text.replace(/T00:00:00$/, "")}`;
}

function truncateText(text) {
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}
