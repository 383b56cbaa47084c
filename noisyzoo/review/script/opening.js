// Opening a review file adds to what the page has decided, and never takes from it.
import { isDrop, keptWith } from "./agreement.js";
import { stamp } from "./decisions.js";
import { about, Review } from "./review.js";

export const UNNAMED = "Unnamed";

/**
 * The one entry that brings a file's actions. Where they would overrule someone else's decision on this page, it
 * revives that decision, so that the two stand side by side as a disagreement.
 * @param {Review} review @param {Action[]} actions @param {string} person the name of whoever is at this browser
 * @returns {Action & {brings: Action[]}}
 */
export function opening(review, actions, person) {
  const brought = actions.filter(({ id }) => !review.decisions.actions.has(id)), isNew = new Set(brought);
  const trial = new Review(review.data);
  trial.add([...review.decisions.actions.values(), ...brought]);

  /** @param {Opinion} opinion */
  function withdrawn({ change: { about: topic, subject }, action }) {
    const author = action.by || person, topics = /** @type {Topic[]} */ (topic === "classes" ? [topic] : ["photo", "copy"]);
    return trial.decisions.isUndone(action) || (author !== UNNAMED && topics.some((each) =>
      trial.decisions.history(each, subject).some(({ action: later, change }) =>
        isNew.has(later) && later.by === author && !later.revives && !trial.decisions.isUndone(later) &&
        (each === topic ? change.replaces : change.choice === "drop" ? later.saw : [])?.includes(action.id))));
  }

  /** @param {Opinion} opinion */
  const gist = (opinion) => {
    const { about: topic, choice, label = "" } = opinion.change;
    return JSON.stringify([topic, choice, topic === "photo" ? trial.merged(label) : label, topic === "copy" && choice === "keep" && keptWith(opinion)]);
  };

  /** @param {Opinion} opinion @param {Opinion[]} before @param {Opinion[]} after what holds on its subject */
  const survives = (opinion, before, after) => (before.some(isDrop) || !after.some(isDrop)) &&
    after.some((other) => gist(other) === gist(opinion) && (trial.vouches(other) || !review.vouches(opinion)));

  const touched = brought.flatMap((action) => trial.decisions.touchedBy(action)).flatMap(({ subject }) => review.photosOf(subject));
  const balances = [...new Set(touched.map((photo) => review.family(photo)[0]))].map((photo) => [review.weigh(photo), trial.weigh(photo)]);
  /** @type {Map<Action, Action & {saw: string[]}>} */
  const revivals = new Map();
  /** @param {Action} action */
  function revivalOf(action) {
    const revival = revivals.get(action) ??
      { ...stamp(), by: review.decisions.author(action), changes: [], saw: [], bulk: true, revives: action.revives ?? action.id };
    revivals.set(action, revival);
    return revival;
  }
  for (const [before, after] of [...balances, [review.pairs, trial.pairs]]) {
    const ours = before.held.filter((opinion) => !withdrawn(opinion));
    if (ours.every((each) => survives(each, about(before.held, each.change.subject), about(after.held, each.change.subject)))) continue;
    const inSight = [...new Set(ours.flatMap(({ action }) => [action.id, revivalOf(action).id]))];
    for (const opinion of ours) revivalOf(opinion.action).changes.push(review.restated(opinion));
    for (const action of new Set(ours.map((opinion) => opinion.action))) revivalOf(action).saw.push(...inSight);
  }
  // The last to be revived ranks first.
  return { ...stamp(), changes: [], brings: [...brought, ...[...revivals.values()].sort((a, b) => +!a.by - +!b.by)] };
}
