// The decisions that each kind of fault offers, and how far each has been decided.
import { pairSubject } from "./review.js";
/** @import { Review } from "./review.js" */

/** @param {Review} review @param {Item} item @returns {State} */
export function stateOf(review, item) {
  if ("photo" in item) return review.outcomes[item.photo].state;
  if ("names" in item) return review.pairState(item.names);
  if (item.photos.some((photo) => review.outcomes[photo].state === "disputed")) return "disputed";
  const left = item.photos.filter((photo) => review.outcomes[photo].state !== "drop");
  const inTest = left.filter((photo) => review.isTest(photo)).length;
  if (item.kind === "leak" ? !inTest || inTest === left.length : left.length < 2) return "change";
  return left.every((photo) => review.opinions("copy", photo).length) ? "keep" : "open";
}

/** @param {State} state */
export const needsDecision = (state) => state === "open" || state === "disputed";

/** @param {Review} review @param {Item} item @returns {Choice[]} */
export function choicesFor(review, item) {
  const choices = "photo" in item ? photoChoices(review, item.photo, item.kind)
    : "names" in item ? pairChoices(review, item.names)
    : groupChoices(review, item.photos, item.kind);
  const decided = decidedSubjects(review, item);
  /** @type {Choice} */
  const reopen = { key: "r", text: "Reopen", changes: () => decided.map((each) => ({ ...each, choice: "open" })) };
  return decided.length ? [...choices, reopen] : choices;
}

/**
 * One choice made for many items. It leaves alone a photo that already has that outcome, which may be verified.
 * @param {Review} review @param {Item[]} items @param {string} key @param {string} label
 */
export function bulkChanges(review, items, key, label) {
  return items.flatMap((item) => {
    const choice = choicesFor(review, item).find((each) => each.key === key);
    return choice ? choice.changes(label).filter((change) => isNews(review, change)) : [];
  });
}

/** @param {Review} review @param {Change} change */
function isNews(review, { about, subject, choice, label }) {
  return about !== "photo" || choice !== "label" || review.photosOf(subject).some((photo) => {
    const outcome = review.outcomes[photo];
    return !outcome.verified || outcome.label !== review.merged(label ?? "");
  });
}

/** @param {Review} review @param {Item} item */
function decidedSubjects(review, item) {
  /** @type {{about: Topic, subject: string}[]} */
  const subjects = "names" in item ? [{ about: "classes", subject: pairSubject(item.names) }]
    : "photos" in item ? item.photos.map((photo) => ({ about: "copy", subject: review.subjects[photo] }))
    : [{ about: "photo", subject: review.subjects[item.photo] }, { about: "copy", subject: review.subjects[item.photo] }];
  return subjects.filter(({ about, subject }) => review.decisions.standing(about, subject).length);
}

/** @param {Review} review @param {Photo} photo @param {string | undefined} label undefined drops it @returns {Change} */
function labelChange(review, photo, label) {
  const subject = review.subjects[photo], was = review.data.classes[review.data.given[photo]];
  if (label === undefined) return { about: "photo", subject, choice: "drop", was };
  // A label that was kept during a merge is still kept if the merge is taken back.
  return { about: "photo", subject, choice: "label", label: label === review.given(photo) ? was : label, was };
}

/** @param {Review} review @param {Photo} photo @param {boolean} stays @returns {Change} */
function copyChange(review, photo, stays) {
  return { about: "copy", subject: review.subjects[photo], choice: stays ? "keep" : "drop" };
}

/** @param {Review} review @param {Photo} photo @param {Item["kind"]} kind @returns {Choice[]} */
function photoChoices(review, photo, kind) {
  const outcome = review.outcomes[photo], given = review.given(photo);
  /** @param {string | undefined} label */
  const changes = (label) => {
    const droppedAsCopy = review.opinions("copy", photo).some(({ change }) => change.choice === "drop");
    return [labelChange(review, photo, label), ...(droppedAsCopy ? [copyChange(review, photo, label !== undefined)] : [])];
  };
  const suggestion = kind === "label" ? review.suggestion(photo) : undefined;
  const disputed = kind === "dispute" ? review.opinions("photo", photo).flatMap(({ change }) => change.label ?? []) : [];
  const numbered = [...new Set([...disputed.map((name) => review.merged(name)), ...review.guesses(photo)])].slice(0, 9);
  const accept = { key: "a", text: "Accept", short: "Accept", chosen: outcome.state === "change", changes: () => changes(suggestion) };
  // Beside Drop alone, Keep would seem to be about the photo, though it verifies the label too.
  const keep = kind === "label" ? "Keep" : `Keep as ${given}`;
  return [
    ...(suggestion === undefined ? [] : [accept]),
    { key: "k", text: keep, short: "Keep", chosen: outcome.state === "keep", changes: () => changes(given) },
    { key: "d", text: "Drop", short: "Drop", chosen: outcome.state === "drop", changes: () => changes(undefined) },
    { key: "l", text: "Label…", picks: true, changes },
    ...numbered.map((name, place) => ({ key: `${place + 1}`, text: name, changes: () => changes(name) })),
  ];
}

/** @param {Review} review @param {Photo[]} photos @param {Item["kind"]} kind @returns {Choice[]} */
function groupChoices(review, photos, kind) {
  /** @param {Photo} photo */
  const left = (photo) => review.outcomes[photo].state !== "drop";
  /** @param {Photo} photo */
  const droppedAlone = (photo) => review.opinions("photo", photo).some(({ change }) => change.choice === "drop");
  /** @param {(photo: Photo) => boolean} stays */
  const keeping = (stays) => ({
    chosen: photos.every((photo) => review.opinions("copy", photo).length && left(photo) === stays(photo)),
    changes: () => photos.map((photo) => copyChange(review, photo, stays(photo))),
  });
  /** @param {Photo} kept */
  const only = (kept) => keeping((photo) => review.subjects[photo] === review.subjects[kept]);
  const keepAll = { key: "k", text: "Keep all", short: "Keep all", ...keeping(() => true) };
  if (kind === "leak") {
    return [
      { key: "a", text: "Drop from training", short: "Fix leak", ...keeping((photo) => review.isTest(photo)) },
      { key: "t", text: "Drop from test", ...keeping((photo) => !review.isTest(photo)) },
      keepAll,
    ];
  }
  // Keeping only a photo that was dropped for another reason would lose the whole group.
  const candidates = photos.filter((photo) => !droppedAlone(photo));
  /** @param {string} label */
  const labelAll = (label) => [
    ...candidates.map((photo) => labelChange(review, photo, label)).filter((change) => isNews(review, change)),
    ...candidates.map((photo) => copyChange(review, photo, true)),
  ];
  return [
    ...candidates.slice(0, 1).map((photo) => ({ key: "a", text: "Keep one", short: "Keep one", ...only(photo) })),
    keepAll,
    { key: "l", text: "One label for all…", picks: true, bulk: true, changes: labelAll },
    ...photos.slice(0, 9).flatMap((photo, place) =>
      droppedAlone(photo) ? [] : [{ key: `${place + 1}`, text: `Keep only ${place + 1}`, ...only(photo) }]),
  ];
}

/** @param {Review} review @param {string[]} names @returns {Choice[]} */
function pairChoices(review, names) {
  const subject = pairSubject(names), state = review.pairState(names);
  return [
    { key: "k", text: "Keep apart", short: "Keep apart", chosen: state === "keep", changes: () => [{ about: "classes", subject, choice: "keep" }] },
    ...names.map((label, place) => /** @type {Choice} */ ({
      key: `${place + 1}`,
      text: `Merge as ${label}`,
      chosen: state === "change" && review.merged(label) === label,
      changes: () => [{ about: "classes", subject, choice: "merge", label }],
    })),
  ];
}
