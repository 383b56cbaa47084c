// One choice for many cards. Each card gets what that key means on it, and the choice says how much that changes.
import { choicesFor, stateOf } from "./choices.js";
import { counted } from "./words.js";
/** @import { Review } from "./review.js" */
/** @import { View } from "./views.js" */

/** @param {Review} review @param {Item[]} items @param {View} view @returns {Choice[]} */
export function bulkChoices(review, items, view) {
  /** @type {Map<string, {look: Choice, each: Choice[]}>} */
  const byKey = new Map();
  for (const item of items) {
    if ((stateOf(review, item) === "disputed") !== (view.id === "disputes")) continue;
    // Accepting test labels raises the measured accuracy, so in bulk it is done only where the page says so.
    const spared = view.id !== "test" && "photo" in item && review.isTest(item.photo);
    for (const choice of choicesFor(review, item)) {
      // Disagreements are of all kinds, on which the same key means different things.
      if (/\d/.test(choice.key) || (view.id === "disputes" && !/[mo]/.test(choice.key))) continue;
      const found = byKey.get(choice.key) ?? { look: choice, each: [] };
      byKey.set(choice.key, found);
      if (!choice.chosen && !(spared && choice.key === "a")) found.each.push(choice);
    }
  }
  return [...byKey.values()].map(({ look: { key, text, many = text, picks }, each }) => {
    /** @param {string} label */
    const parts = (label) => each.map((choice) => choice.changes(label, true)).filter((changes) => changes.length);
    /** @param {string} label */
    const describe = (label) => `${label ? `Label as ${label}` : many}: ${extent(review, parts(label), view)}`;
    const idle = !each.some((choice) => choice.changes("", true).length);
    return { key, text: describe("") + (picks ? "…" : ""), describe, picks, idle, bulk: true, changes: (label) => parts(label).flat() };
  });
}

/** Of a group that loses photos, only those count. @param {Review} review @param {Change[][]} parts @param {View} view */
function extent(review, parts, view) {
  if (view.id === "disputes" || view.id === "classes") return counted(parts.length, view.id === "classes" ? "pair" : "disagreement");
  const photos = parts.flatMap((changes) => {
    /** @param {Change} change */
    const moves = ({ subject, choice }) => review.outcomes[review.photosOf(subject)[0]].dropped !== (choice === "drop");
    const counting = changes.some(({ choice }) => choice === "drop") && changes.some(moves) ? changes.filter(moves) : changes;
    return counting.flatMap(({ subject }) => review.photosOf(subject));
  });
  return counted(new Set(photos).size, "photo");
}
