// When to stop: how often the person still agrees with the model, and how many wrong labels are left.
/** @import { Review } from "./review.js" */

const RECENT = 50;

/** @param {Review} review */
export function progress(review) {
  const { scores } = review.data, recent = recentlyJudged(review, () => true);
  const isWrong = (/** @type {Photo} */ photo) => review.outcomes[photo].state !== "keep";
  const suspects = recentlyJudged(review, (photo) => review.suspects.has(photo));
  const odds = oddsCorrection(recent.map((photo) => scores[photo] / 1000), recent.filter(isWrong).length);
  const tally = { keep: 0, change: 0, drop: 0 };
  let remaining = 0;
  review.outcomes.forEach(({ state, label, verified, dropped }, photo) => {
    if (state !== "open" && state !== "merged") {
      if (dropped) tally.drop++;
      else if (label !== review.given(photo)) tally.change++;
      else if (state === "keep" || verified) tally.keep++;
    } else if (state === "open" && scores[photo] > 0 && !review.isTest(photo)) {
      remaining += corrected(scores[photo] / 1000, odds);
    }
  });
  return { tally, remaining, recent: suspects.length, agreed: suspects.filter(isWrong).length };
}

/** The last photos whose present label a person judged one by one. @param {Review} review @param {(photo: Photo) => boolean} counts */
function recentlyJudged(review, counts) {
  /** @type {Set<Photo>} */
  const photos = new Set();
  for (const action of [...review.decisions.actions.values()].reverse()) {
    const [change] = action.changes;
    if (action.bulk || change?.about !== "photo") continue;
    const [photo] = review.photosOf(change.subject);
    if (photo === undefined || !counts(photo) || review.isTest(photo) || review.verified.has(photo) || review.data.scores[photo] < 0) continue;
    const stands = review.opinions("photo", photo).some((opinion) => opinion.action === action);
    if (stands && ["keep", "change", "drop"].includes(review.outcomes[photo].state)) photos.add(photo);
    if (photos.size === RECENT) break;
  }
  return [...photos];
}

/** @param {number} probability @param {number} odds */
const corrected = (probability, odds) => (probability * odds) / (probability * odds + 1 - probability);

/**
 * The factor on the model's odds that best explains how many of these labels were wrong.
 * Its logarithm has a standard normal prior, so a few decisions move it little.
 * @param {number[]} probabilities @param {number} wrong
 */
export function oddsCorrection(probabilities, wrong) {
  let low = -10, high = 10;
  while (high - low > 1e-4) {
    const shift = (low + high) / 2;
    const expected = probabilities.reduce((sum, each) => sum + corrected(Math.min(each, 0.999), Math.exp(shift)), 0);
    if (expected + shift < wrong) low = shift; else high = shift;
  }
  return Math.exp(low);
}
