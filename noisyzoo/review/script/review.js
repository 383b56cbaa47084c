// What the decisions mean for the photos of this page.
import { byTime, Decisions } from "./decisions.js";

/** @type {Record<string, string>} */
const SPLITS = { t: "train", v: "val", e: "test" };

export class Review {
  decisions = new Decisions();
  /** @type {Outcome[]} */
  outcomes = [];
  /** @type {Map<string, Photo[]>} A table may list one file twice. */
  #photosOf = new Map();
  /** @type {Map<string, string>} */
  #mergedInto = new Map();

  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.suspects = new Set(data.suspects);
    this.verified = new Set(data.verified);
    this.subjects = data.paths.map((path, photo) => (this.isTest(photo) ? `test:${path}` : path));
    this.subjects.forEach((subject, photo) => this.#photosOf.set(subject, [...this.photosOf(subject), photo]));
    this.decisions.add(data.actions);
    this.#settleAll();
  }

  /** @param {Action[]} actions @returns {Action[]} those that were new */
  add(actions) {
    const added = this.decisions.add(actions);
    const touched = added.flatMap((action) => this.decisions.touchedBy(action));
    if (touched.some(({ about }) => about === "classes")) this.#settleAll();
    else for (const { subject } of touched) for (const photo of this.photosOf(subject)) this.outcomes[photo] = this.#settle(photo);
    return added;
  }

  /** @param {string} subject */
  photosOf(subject) {
    return this.#photosOf.get(subject) ?? [];
  }

  /** @param {Photo} photo */
  isTest(photo) {
    return this.data.splits[photo] === "e";
  }

  /** @param {Photo} photo */
  split(photo) {
    return SPLITS[this.data.splits[photo]];
  }

  /** A class's name after all merges. @param {string} name @returns {string} */
  merged(name) {
    const into = this.#mergedInto.get(name);
    return into === undefined ? name : this.merged(into);
  }

  classes() {
    return [...new Set(this.data.classes.map((name) => this.merged(name)))];
  }

  /** @param {Photo} photo */
  given(photo) {
    return this.merged(this.data.classes[this.data.given[photo]]);
  }

  /** The model's likeliest classes, best first. @param {Photo} photo */
  guesses(photo) {
    return [...new Set(this.#unmergedGuesses(photo).map((name) => this.merged(name)))];
  }

  /** The label that a card offers in place of the given one. @param {Photo} photo */
  suggestion(photo) {
    const { state, label } = this.outcomes[photo];
    return state === "change" ? label : this.guesses(photo).find((name) => name !== this.given(photo));
  }

  /** @param {Topic} about @param {Photo} photo */
  opinions(about, photo) {
    return this.decisions.standing(about, this.subjects[photo]);
  }

  /** Whether the data's label was changed elsewhere, such as in a spreadsheet, since people decided. @param {Photo} photo */
  changedElsewhere(photo) {
    const seen = this.decisions.history("photo", this.subjects[photo]).flatMap(({ change }) => [change.was, change.label]);
    return this.opinions("photo", photo).length > 0 && !seen.some((name) => name && this.merged(name) === this.given(photo));
  }

  /** @param {string[]} names @returns {State} */
  pairState(names) {
    const opinions = this.decisions.standing("classes", pairSubject(names));
    if (new Set(opinions.map(({ change }) => change.label)).size > 1) return "disputed";
    if (this.merged(names[0]) === this.merged(names[1])) return "change";
    return opinions.length ? "keep" : "open";
  }

  /** The cleaned list. A disputed photo stays as it was given. @returns {Row[]} */
  rows() {
    const { paths } = this.data;
    return [...paths.keys()]
      .filter((photo) => this.outcomes[photo].state !== "drop")
      .sort((a, b) => +paths[a] - +paths[b] || (paths[a] < paths[b] ? -1 : 1))
      .map((photo) => {
        const { label, verified } = this.outcomes[photo];
        return { path: paths[photo], label, split: this.split(photo), verified };
      });
  }

  /** @param {Photo} photo */
  #unmergedGuesses(photo) {
    const { guesses, guessesEach, classes } = this.data;
    return guesses.slice(photo * guessesEach, (photo + 1) * guessesEach).flatMap((label) => classes[label] ?? []);
  }

  #settleAll() {
    const agreed = this.decisions.subjects("classes").flatMap((subject) => {
      const opinions = this.decisions.standing("classes", subject);
      return opinions.every(({ change }) => change.label === opinions[0].change.label) ? opinions.slice(0, 1) : [];
    });
    this.#mergedInto.clear();
    for (const { change } of agreed.sort(byTime)) {
      if (change.label === undefined) continue;
      const into = this.merged(change.label);
      for (const name of JSON.parse(change.subject)) {
        if (this.merged(name) !== into) this.#mergedInto.set(this.merged(name), into);
      }
    }
    this.outcomes = this.subjects.map((_, photo) => this.#settle(photo));
  }

  /** @param {Photo} photo @returns {Outcome} */
  #settle(photo) {
    const given = this.given(photo), verified = this.verified.has(photo);
    const opinions = this.opinions("photo", photo), asCopy = this.opinions("copy", photo);
    if (!opinions.length && !asCopy.length) return { state: this.#undecidedState(photo), label: given, verified };

    const labels = new Set(opinions.map(({ change }) => change.label && this.merged(change.label)));
    const copyChoices = new Set(asCopy.map(({ change }) => change.choice));
    if (labels.size > 1 || copyChoices.size > 1 || this.changedElsewhere(photo)) {
      return { state: "disputed", label: given, verified: false };
    }
    if (labels.has(undefined) || copyChoices.has("drop")) return { state: "drop", label: given, verified: false };

    const [label] = labels, oneByOne = opinions.some(({ action }) => !action.bulk);
    // A label that was accepted in bulk, and that a later fit doubts, has never been looked at.
    const doubtedAgain = !oneByOne && label === given && this.suspects.has(photo) &&
      opinions.every(({ change }) => this.merged(change.was ?? given) !== given);
    if (label === undefined || doubtedAgain) return { state: this.#undecidedState(photo), label: given, verified };
    return { state: label === given ? "keep" : "change", label, verified: oneByOne || (verified && label === given) };
  }

  /** @param {Photo} photo @returns {State} */
  #undecidedState(photo) {
    if (this.verified.has(photo)) return "keep";
    if (!this.#mergedInto.size || !this.suspects.has(photo)) return "open";
    const other = this.#unmergedGuesses(photo).find((name) => name !== this.data.classes[this.data.given[photo]]);
    return other !== undefined && this.merged(other) === this.given(photo) ? "merged" : "open";
  }
}

/** @param {string[]} names */
export function pairSubject(names) {
  return JSON.stringify([...names].sort());
}
