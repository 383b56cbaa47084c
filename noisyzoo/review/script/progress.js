// How much was decided, and how often the person still agrees with the model.
import { RECENT } from "./advice.js";
/** @import { Review } from "./review.js" */

/** @param {Review} review */
export function progress(review) {
  const suspects = recentSuspects(review), tally = { keep: 0, change: 0, drop: 0 };
  review.outcomes.forEach(({ state, label, verified, dropped }, photo) => {
    if (state === "open" || state === "merged") return;
    if (dropped) tally.drop++;
    else if (label !== review.given(photo)) tally.change++;
    else if (state === "keep" || verified) tally.keep++;
  });
  return { tally, recent: suspects.length, agreed: suspects.filter((photo) => review.outcomes[photo].state !== "keep").length };
}

/** The last whose present label a person judged by itself. @param {Review} review */
function recentSuspects(review) {
  /** @type {Set<Photo>} */
  const photos = new Set();
  for (const action of [...review.decisions.actions.values()].reverse()) {
    const [change] = action.changes;
    if (action.bulk || change?.about !== "photo") continue;
    const [photo] = review.photosOf(change.subject);
    if (!review.suspects.has(photo) || review.isTest(photo)) continue;
    const stands = review.opinions("photo", photo).some((opinion) => opinion.action === action);
    if (stands && ["keep", "change", "drop"].includes(review.outcomes[photo].state)) photos.add(photo);
    if (photos.size === RECENT) break;
  }
  return [...photos];
}
