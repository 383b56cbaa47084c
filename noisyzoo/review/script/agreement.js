// Which of the standing opinions hold. They are taken by rank, and one that cannot hold beside those before it is
// opposed: it changes nothing until someone settles the disagreement.

/**
 * A group of near-copies is weighed as one, and a photo without copies is a group of one.
 * @param {Opinion[]} opinions all that stand on its photos @param {number} size how many photos it has
 * @param {(name: string) => string} merged @param {Opinion[]} favoured these go first
 */
export function weighPhotos(opinions, size, merged, favoured) {
  if (opinions.length < 2) return { held: opinions, opposed: [] };
  const drops = opinions.filter(isDrop);

  /** @param {Opinion} one @param {Opinion} other */
  function clash(one, other) {
    const { about, subject, label } = one.change;
    if (subject !== other.change.subject) return false;
    if (isDrop(one) === isDrop(other)) return Boolean(label && other.change.label && merged(label) !== merged(other.change.label));
    // Whoever labels a photo and then drops it as a copy has not disagreed with anyone.
    const stays = isDrop(one) ? other : one;
    return about === other.change.about || !drops.some((drop) => drop.change.subject === subject && (saw(drop, stays) || saw(stays, drop)));
  }

  /** @param {Opinion[]} some */
  const dropAll = (some) => new Set(some.filter(isDrop).map(({ change }) => change.subject)).size === size;
  const meantToDropAll = () => drops.some((last) => dropAll(drops.filter((drop) => saw(last, drop))));

  /** @type {Map<Action | Opinion, Opinion[]>} What one decision keeps and drops of a group holds together or not at all. */
  const units = new Map();
  for (const opinion of ranked(opinions, favoured)) {
    const key = opinion.change.about === "copy" ? opinion.action : opinion;
    units.set(key, [...(units.get(key) ?? []), opinion]);
  }
  return weigh([...units.values()], (held, unit) =>
    !unit.some((one) => held.some((other) => clash(one, other))) && (!dropAll([...held, ...unit]) || meantToDropAll()));
}

/** @param {Opinion[]} opinions all that stand on pairs of classes @param {Opinion[]} favoured these go first */
export function weighPairs(opinions, favoured) {
  return weigh(ranked(opinions, favoured).map((opinion) => [opinion]), (held, [opinion]) => {
    const all = [...held, opinion], merged = merging(all);
    return held.every(({ change }) => change.subject !== opinion.change.subject || change.label === opinion.change.label) &&
      all.every(({ change }) => change.label || new Set(JSON.parse(change.subject).map(merged)).size > 1);
  });
}

/** Gives a class's name after these merges, which apply in the order in which they were made. @param {Opinion[]} opinions */
export function merging(opinions) {
  /** @type {Map<string, string>} */
  const into = new Map();
  /** @param {string} name @returns {string} */
  const merged = (name) => (into.has(name) ? merged(into.get(name) ?? "") : name);
  /** @param {Opinion} opinion */
  const made = ({ action }) => action.time + action.id;
  for (const { change } of [...opinions].sort((a, b) => (made(a) < made(b) ? -1 : 1))) {
    if (change.label === undefined) continue;
    const target = merged(change.label);
    for (const name of JSON.parse(change.subject)) if (merged(name) !== target) into.set(merged(name), target);
  }
  return merged;
}

/** @param {Opinion} opinion */
export const isDrop = ({ change }) => change.choice === "drop";

/** Copies that were kept together share this. @param {Opinion} opinion */
export const keptWith = ({ change, action }) => change.together ?? action.id;

/** Earlier pages did not record what was in sight. There it is one's own decisions, and anyone's labels.
 * @param {Opinion} later @param {Opinion} earlier */
function saw({ action }, { action: other, change }) {
  if (action === other || action.saw) return action === other || Boolean(action.saw?.includes(other.id));
  return !other.saw && other.time <= action.time && (change.choice === "label" || other.by === action.by);
}

/** @param {Opinion[]} opinions @param {Opinion[]} favoured */
const ranked = (opinions, favoured) => [...new Set([...favoured, ...[...opinions].sort((a, b) => a.rank - b.rank)])];

/** @param {Opinion[][]} units @param {(held: Opinion[], unit: Opinion[]) => boolean} fits @returns {Balance} */
function weigh(units, fits) {
  /** @type {Balance} */
  const balance = { held: [], opposed: [] };
  for (const unit of units) (fits(balance.held, unit) ? balance.held : balance.opposed).push(...unit);
  return balance;
}
