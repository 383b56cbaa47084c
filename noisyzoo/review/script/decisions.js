// The log of what people decided. Nothing in it is overwritten: a later action names the ones that it overrules,
// so two actions that were made without sight of each other both stand, and may disagree.

export class Decisions {
  /** @type {Map<string, Action>} */
  actions = new Map();
  /** @type {Set<string>} */
  #undone = new Set();
  /** @type {Record<Topic, Map<string, Opinion[]>>} */
  #opinions = { photo: new Map(), copy: new Map(), classes: new Map() };

  /**
   * Takes actions in any order, and any number of times.
   * @param {Action[]} actions
   * @returns {Action[]} those that were new
   */
  add(actions) {
    return actions.filter((action) => {
      if (this.actions.has(action.id)) return false;
      this.actions.set(action.id, action);
      if (action.undoes) this.#undone.add(action.undoes);
      for (const change of action.changes) {
        this.#opinions[change.about].set(change.subject, [...this.history(change.about, change.subject), { change, action }]);
      }
      return true;
    });
  }

  /**
   * An action that overrules all that is known about its subjects. It counts once it is added.
   * @param {Change[]} changes
   * @param {boolean} bulk
   * @returns {Action}
   */
  decision(changes, bulk) {
    const overruling = changes.map((change) => {
      const replaces = this.history(change.about, change.subject).map(({ action }) => action.id);
      return replaces.length ? { ...change, replaces } : change;
    });
    return { ...stamp(), changes: overruling, ...(bulk && { bulk }) };
  }

  /** @param {Action} action @returns {Action} */
  undoing(action) {
    return { ...stamp(), changes: [], undoes: action.id };
  }

  /** The changes that an action makes or takes back. @param {Action} action */
  touchedBy(action) {
    return action.undoes ? (this.actions.get(action.undoes)?.changes ?? []) : action.changes;
  }

  /** @param {Topic} about */
  subjects(about) {
    return [...this.#opinions[about].keys()];
  }

  /** @param {Topic} about @param {string} subject */
  history(about, subject) {
    return this.#opinions[about].get(subject) ?? [];
  }

  /** The opinions that were neither undone nor overruled, oldest first. @param {Topic} about @param {string} subject */
  standing(about, subject) {
    const history = this.history(about, subject);
    if (!history.length) return history;
    const live = history.filter(({ action }) => !this.#undone.has(action.id));
    const overruled = new Set(live.flatMap(({ change }) => change.replaces ?? []));
    return live.filter(({ change, action }) => change.choice !== "open" && !overruled.has(action.id)).sort(byTime);
  }
}

/** @param {Opinion} first @param {Opinion} second */
export function byTime({ action: first }, { action: second }) {
  return first.time + first.id < second.time + second.id ? -1 : 1;
}

let lastTime = 0;

/** Times never repeat or go back, since merges of classes apply in their order. */
function stamp() {
  const [high, low] = crypto.getRandomValues(new Uint32Array(2));
  lastTime = Math.max(Date.now(), lastTime + 1);
  return { id: high.toString(36) + low.toString(36), by: "", time: new Date(lastTime).toISOString() };
}
