// The lists that a person works through: one for each kind of fault, and one of every photo.
import { needsDecision, stateOf } from "./choices.js";
import { pairSubject } from "./review.js";
/** @import { Review } from "./review.js" */

/** @typedef {{id: string, title: string, advice: string, items(): Item[]}} View */
/** @typedef {{search?: string, given?: string, suggested?: string, state?: string}} Filter */

/** @type {Record<string, (state: State) => boolean>} */
export const STATE_FILTERS = {
  open: needsDecision,
  changed: (state) => state === "change" || state === "merged",
  kept: (state) => state === "keep",
  dropped: (state) => state === "drop",
};

/** @param {Review} review @returns {View[]} */
export function makeViews(review) {
  const { data } = review;
  /** @param {Photo[]} photos @param {"label" | "stray"} kind */
  const ofPhotos = (photos, kind) => {
    const items = photos.map((photo) => ({ kind, photo }));
    return () => items;
  };
  /** @param {Photo[]} photos */
  const conflicting = (photos) => photos.some((photo) => data.given[photo] !== data.given[photos[0]]);
  /** @type {Item[]} */
  const groups = [...data.groups].sort((a, b) => +conflicting(b) - +conflicting(a)).map((photos) => {
    const across = photos.find((photo) => review.isTest(photo) !== review.isTest(photos[0]));
    // A leak starts with a photo from each side, however large it is.
    return across === undefined ? { kind: "copies", photos } : { kind: "leak", photos: [...new Set([photos[0], across, ...photos])] };
  });
  /** A merge that came with a review file must be reachable, even where this fit names no such pair. @returns {Item[]} */
  const pairs = () => {
    const found = data.lookAlikes.map((pair) => pairSubject(pair.map((label) => data.classes[label])));
    return [...new Set([...found, ...review.decisions.subjects("classes")])]
      .map((subject) => ({ kind: /** @type {const} */ ("classes"), names: /** @type {string[]} */ (JSON.parse(subject)) }))
      .filter(({ names }) => names.some((name) => data.classes.includes(name)));
  };
  const disputes = () => {
    const items = pairs().filter((item) => stateOf(review, item) === "disputed");
    review.outcomes.forEach(({ state }, photo) => state === "disputed" && items.push({ kind: "dispute", photo }));
    return items;
  };
  return [
    {
      id: "suspects",
      title: "Suspect labels",
      advice: "These photos look more like another class than their own.",
      items: ofPhotos(data.suspects.filter((photo) => !review.isTest(photo)), "label"),
    },
    {
      id: "strays",
      title: "Strays",
      advice: "These photos look like none of the classes. Drop those that do not belong, and check the labels of the rest.",
      items: ofPhotos(data.strays, "stray"),
    },
    {
      id: "copies",
      title: "Near-copies",
      advice: "Each group may be one photo. Keep all where they differ. Conflicting labels come first.",
      items: () => groups.filter(({ kind }) => kind === "copies"),
    },
    {
      id: "leaks",
      title: "Leaks into test",
      advice: "The model may have learnt from copies of these test photos. Keep all where they differ.",
      items: () => groups.filter(({ kind }) => kind === "leak"),
    },
    {
      id: "test",
      title: "Doubtful test labels",
      advice: "Judge by the photo alone: agreeing with the model here raises its measured accuracy.",
      items: ofPhotos(data.suspects.filter((photo) => review.isTest(photo)), "label"),
    },
    {
      id: "classes",
      title: "Look-alike classes",
      advice: "The photos do not tell these classes apart. A merge renames a class in every split.",
      items: pairs,
    },
    {
      id: "disputes",
      title: "Disagreements",
      advice: "These were decided in different ways. They stay as they were given until you settle them.",
      items: disputes,
    },
    {
      id: "all",
      title: "All photos",
      advice: "Every photo, from the most doubted to the least.",
      items: ofPhotos([...data.paths.keys()], "label"),
    },
  ];
}

/** @param {Review} review @param {Item[]} items @param {Filter} filter */
export function filtered(review, items, { search = "", given, suggested, state }) {
  const wanted = folded(search.trim().replaceAll("\\", "/"));
  /** @param {Photo} photo */
  const matches = (photo) =>
    (!given || review.given(photo) === given || review.outcomes[photo].label === given) &&
    (!suggested || review.suggestion(photo) === suggested) &&
    (!wanted || folded(review.data.paths[photo]).includes(wanted));
  return items.filter((item) =>
    (!state || STATE_FILTERS[state](stateOf(review, item))) &&
    ("photo" in item ? matches(item.photo) : "photos" in item ? item.photos.some(matches) : !given || item.names.includes(given)));
}

/** macOS spells accents in file names differently from a keyboard. @param {string} text */
export const folded = (text) => text.normalize().toLowerCase();
