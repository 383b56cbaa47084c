import { Desk } from "../../noisyzoo/review/script/desk.js";
import { readReviewFile, reviewFile } from "../../noisyzoo/review/script/formats.js";
import { Review } from "../../noisyzoo/review/script/review.js";

export const CLASSES = ["cat", "dog", "fox"];

/** Nine photos: 0 to 2 are suspect, 3 to 5 are copies, and 6 has leaked into the test photo 8. */
export function pageData(changes = {}) {
  const given = changes.given ?? [0, 1, 2, 0, 0, 1, 2, 1, 2];
  return {
    name: "pets", root: "/pets", folders: [], classes: CLASSES, sample: { "0.png": "a", "1.png": "b", "2.png": "c" },
    paths: given.map((_, photo) => `${photo}.png`), given, splits: "tttttttve",
    scores: [900, 800, 700, 300, 200, 100, 0, 0, 400],
    guesses: given.flatMap((label) => [(label + 1) % 3, label, (label + 2) % 3]), guessesEach: 3,
    suspects: [0, 1, 2], verified: [], strays: [], groups: [[5, 4, 3], [8, 6]], lookAlikes: [[0, 1], [1, 2]],
    noise: [], typical: [], nearest: {}, thumbnails: {}, actions: [],
    ...changes,
  };
}

/** Someone at a page, without the page. */
export class Person {
  constructor(name, data = pageData()) {
    this.name = name;
    this.review = new Review(data);
    this.desk = new Desk(this.review, () => {});
  }

  goTo(view, place) {
    this.desk.show(this.desk.views.find(({ id }) => id === view));
    if (place !== undefined) this.desk.moveTo(place);
    return this;
  }

  press(keys, label) {
    for (const key of keys) {
      const choice = this.desk.choices().find((each) => each.key === key);
      if (key === "u") this.desk.undo(); else if (choice) this.desk.decide(choice, { label });
    }
    return this;
  }

  save() {
    return reviewFile(this.review, { person: this.name, folder: "" });
  }

  open(text) {
    this.review.add(readReviewFile(text, this.review.data));
    return this;
  }

  /** The cleaned list, with a star on each verified label and a dash for each dropped photo. */
  get list() {
    const rows = new Map(this.review.rows().map(({ path, label, verified }) => [path, label + (verified ? "*" : "")]));
    return this.review.data.paths.map((path) => rows.get(path) ?? "-").join(" ");
  }

  get disputes() {
    return this.goTo("disputes").desk.items.map((item) => item.photo ?? item.names.join());
  }
}

/** Whole numbers below a bound, from a seed. */
export function random(seed) {
  return (bound) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * bound);
  };
}
