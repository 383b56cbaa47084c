// The log of what people decided. Nothing in it is overwritten: a later action names the ones that it overrules,
// so two actions that were made without sight of each other both stand, and may disagree.

export class Decisions {
  /** @type {Map<string, Action>} All that was added, in order. An opened file is one entry. */
  entries = new Map();
  /** @type {Map<string, Action>} What counts, and what a review file holds, in the order of arrival. */
  actions = new Map();
  /** @type {Set<string>} */
  #undone = new Set();
  /** @type {Set<string>} */
  #own = new Set();
  /** @type {Map<string, Opinion[]>} */
  #opinions = new Map();
  /** @type {Set<string>} */
  pairs = new Set();

  /**
   * Takes entries in any order, and any number of times.
   * @param {Action[]} entries
   * @returns {Action[]} those that were new
   */
  add(entries) {
    const added = entries.filter((entry) => {
      for (const { id, by } of entry.brings ?? [entry]) if (!by) this.#own.add(id);
      if (entry.local) lastTime = Math.max(lastTime, Date.parse(entry.time));
      if (entry.undoes) this.#undone.add(entry.undoes);
      return !this.entries.has(entry.id) && this.entries.set(entry.id, entry);
    });
    if (!added.some((entry) => this.#closesFile(entry))) added.forEach((entry) => this.#apply(entry));
    else {
      for (const index of [this.actions, this.#opinions, this.pairs]) index.clear();
      this.#undone = new Set([...this.entries.values()].flatMap(({ undoes }) => undoes ?? []));
      this.entries.forEach((entry) => this.#apply(entry));
    }
    return added;
  }

  /**
   * An action that overrules all that is known about its subjects. It counts once it is added.
   * @param {Change[]} changes @param {Partial<Action>} more @returns {Action}
   */
  decision(changes, more = {}) {
    const overruling = changes.map((change) => {
      const replaces = this.history(change.about, change.subject).map(({ action }) => action.id);
      return replaces.length ? { ...change, replaces } : change;
    });
    return { ...stamp(), changes: overruling, saw: [], ...more };
  }

  /** @param {Action} entry @returns {Action} */
  undoing({ id, local }) {
    return { ...stamp(), changes: [], undoes: id, local };
  }

  /** The latest entry that was made on a page and is not undone. @param {string} page */
  undoable(page) {
    return [...this.entries.values()].reverse().find(({ id, local, undoes }) => local?.page === page && !undoes && !this.#undone.has(id));
  }

  /** The changes that an entry makes or takes back. @param {Action} entry @returns {Change[]} */
  touchedBy({ undoes, brings, changes }) {
    const undone = undoes && (this.entries.get(undoes) ?? this.actions.get(undoes));
    return undone && !undone.undoes ? this.touchedBy(undone) : (brings?.flatMap((each) => this.touchedBy(each)) ?? changes);
  }

  /** Empty for the person at this browser. @param {Action} action */
  author(action) {
    return this.#own.has(action.id) ? "" : action.by;
  }

  /** @param {Action} action */
  isUndone({ id, revives = id }) {
    return this.#undone.has(id) || this.#undone.has(revives);
  }

  /** @param {Topic} about @param {string} subject */
  history(about, subject) {
    return this.#opinions.get(`${about} ${subject}`) ?? [];
  }

  /** The opinions that were neither undone nor overruled. @param {Topic} about @param {string} subject */
  standing(about, subject) {
    const history = this.history(about, subject);
    if (!history.length) return history;
    const live = history.filter(({ action }) => !this.isUndone(action));
    const overruled = new Set(live.flatMap(({ change }) => change.replaces ?? []));
    return live.filter(({ change, action }) => change.choice !== "open" && !overruled.has(action.id));
  }

  /** Taking back the opening of a file is this browser's affair. It must not undo those decisions for their makers.
   * @param {Action} entry */
  #closesFile({ undoes = "" }) {
    return Boolean(this.entries.get(undoes)?.brings);
  }

  /** @param {Action} action */
  #apply(action) {
    if (this.actions.has(action.id) || this.#closesFile(action)) return;
    if (action.brings) return void (this.#undone.has(action.id) || action.brings.forEach((each) => this.#apply(each)));
    this.actions.set(action.id, action);
    if (action.undoes) this.#undone.add(action.undoes);
    const rank = action.revives ? -this.actions.size : this.actions.size;
    for (const change of action.changes) {
      const { about, subject } = change;
      this.#opinions.set(`${about} ${subject}`, [...this.history(about, subject), { change, action, rank }]);
      if (about === "classes") this.pairs.add(subject);
    }
  }
}

export function newId() {
  const [high, low] = crypto.getRandomValues(new Uint32Array(2));
  return high.toString(36) + low.toString(36);
}

let lastTime = 0;

/** Times never repeat or go back, since Undo and merges of classes follow their order. */
export function stamp() {
  lastTime = Math.max(Date.now(), lastTime + 1);
  return { id: newId(), by: "", time: new Date(lastTime).toISOString() };
}
