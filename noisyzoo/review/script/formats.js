// The review file, which data/user/reviews.py also reads, and the CSV.
/** @import { Review } from "./review.js" */

const FORMAT = "noisyzoo-review", VERSION = 1;
/** @type {Record<string, string[]>} */
const CHOICES = { photo: ["label", "drop", "open"], copy: ["keep", "drop", "open"], classes: ["merge", "keep", "open"] };

/** Names and folders change, and photos come and go. Those that both samples hold must be the same photos.
 * @param {Identity} first @param {Identity} second */
export function samePhotoSet(first, second) {
  const shared = Object.keys(first.sample).filter((path) => Object.hasOwn(second.sample, path));
  const equal = shared.filter((path) => first.sample[path] === second.sample[path]);
  const classes = new Set(first.classes);
  return equal.length > shared.length / 2 && second.classes.some((name) => classes.has(name));
}

/** @param {Review} review @param {Settings} settings */
export function reviewFile(review, { person, folder }) {
  const { name, root, classes, sample, paths } = review.data;
  const head = { format: FORMAT, version: VERSION, name, root: folder || root, classes, sample };
  const lists = {
    disputed: paths.filter((_, photo) => review.outcomes[photo].state === "disputed"),
    photos: review.rows(),
    actions: [...review.decisions.actions.values()].map((action) => ({ ...action, by: action.by || person || "Unnamed" })),
  };
  const lines = [
    ...Object.entries(head).map(([key, value]) => `"${key}": ${JSON.stringify(value)}`),
    ...Object.entries(lists).map(([key, list]) => `"${key}": [\n${list.map((each) => JSON.stringify(each)).join(",\n")}\n]`),
  ];
  return `{\n${lines.join(",\n")}\n}\n`;
}

/**
 * The actions in a review file, or an error whose message continues the file's name.
 * @param {string} text @param {Identity} photoSet @returns {Action[]}
 */
export function readReviewFile(text, photoSet) {
  let file;
  try {
    file = JSON.parse(text);
  } catch {
    throw new Error("is not a review file, or is cut short. Review files end in .review.json.");
  }
  if (file?.format !== FORMAT) throw new Error("is not a review file. Review files end in .review.json.");
  if (file.version > VERSION) throw new Error("was saved by a newer noisyzoo. Upgrade it, and run fit again.");
  if (!(Array.isArray(file.classes) && file.sample && Array.isArray(file.actions) && file.actions.every(isAction))) {
    throw new Error("is damaged.");
  }
  if (!samePhotoSet(file, photoSet)) {
    throw new Error(`is a review of “${file.name}”, whose photos or classes are not those of this page, “${photoSet.name}”.`);
  }
  return file.actions;
}

/** @param {unknown} value */
const isText = (value) => typeof value === "string";

/** @param {any} action */
function isAction(action) {
  return [action?.id, action?.by, action?.time].every(isText) && Array.isArray(action.changes) && action.changes.every(isChange);
}

/** @param {any} change */
function isChange(change) {
  if (!(Object.hasOwn(CHOICES, change?.about) && CHOICES[change.about].includes(change.choice) && isText(change.subject))) return false;
  const named = ["label", "merge"].includes(change.choice) ? isText(change.label) && change.label !== "" : !("label" in change);
  return named && Array.isArray(change.replaces ?? []) && (change.about !== "classes" || isPair(change.subject));
}

/** @param {string} subject */
function isPair(subject) {
  try {
    const names = JSON.parse(subject);
    return names.length === 2 && names.every(isText);
  } catch {
    return false;
  }
}

/** @param {Review} review @param {Settings} settings */
export function correctedCsv(review, { folder }) {
  const root = review.data.root === null ? [] : [folder || review.data.root];
  const header = ["path", "label", "split", ...root.map(() => "root"), "verified"];
  const rows = review.rows().map(({ path, label, split, verified }) => [path, label, split, ...root, `${+verified}`]);
  // Without the byte-order mark, Excel would not read it as UTF-8.
  return `\ufeff${[header, ...rows].map((row) => `${row.map(cell).join()}\r\n`).join("")}`;
}

/** @param {string} text */
function cell(text) {
  const inert = /^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text; // or a spreadsheet would run it as a formula
  return /[",;\r\n]|^\s|\s$/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}
