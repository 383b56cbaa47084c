// The classes and their confusions. Each of them filters the cards.
import { $, element } from "./dom.js";
import { number, percent } from "./words.js";
/** @import { Review } from "./review.js" */

const MAX_MATRIX_CLASSES = 12, MAX_MATRIX_NAME = 11, MAX_PAIRS = 30, MAX_CLASS_ROWS = 200;

/** It shows what the fit found, so it is drawn once. @param {Review} review @param {(filter: Filter) => void} onFilter */
export function drawOverview(review, onFilter) {
  const { classes, noise, given, guesses, guessesEach, suspects } = review.data, labels = [...classes.keys()];
  const flagged = labels.map(() => 0);
  /** @type {Map<number, number>} */
  const pairs = new Map();
  for (const photo of suspects.filter((each) => !review.isTest(each))) {
    const [first, second] = guesses.slice(photo * guessesEach, (photo + 1) * guessesEach), other = first === given[photo] ? second : first;
    const pair = given[photo] * classes.length + other;
    if (other >= 0) pairs.set(pair, (pairs.get(pair) ?? 0) + 1);
    flagged[given[photo]]++;
  }

  /** @param {number[]} pair @param {Partial<HTMLButtonElement>} properties @param {(Node | string)[]} children */
  function filterButton(pair, properties, ...children) {
    const onclick = () => {
      const [givenName, suggested] = pair.map((label) => review.merged(classes[label]));
      onFilter({ given: givenName, suggested });
    };
    return element("button", { ...properties, onclick }, ...children);
  }

  function classRows() {
    const ranked = [...labels].sort((a, b) => (noise[b] ?? -1) - (noise[a] ?? -1)).slice(0, MAX_CLASS_ROWS);
    return ranked.map((label) => {
      const share = noise[label], bar = withShare(element("span", { className: "bar" }), share ?? 0);
      return filterButton([label], { className: "row", title: classes[label] },
        text(classes[label]), text(number(flagged[label])), bar, text(share === null ? "" : percent(share)));
    });
  }

  function matrix() {
    const most = Math.max(...pairs.values());
    /** @param {number} label */
    const heading = (label) => element("th", { title: classes[label] }, text(classes[label]));
    /** @param {number} from @param {number} to */
    const cell = (from, to) => {
      const count = pairs.get(from * classes.length + to);
      if (!count) return element("td", { className: from === to ? "same" : "" });
      const title = `${number(count)} given as ${classes[from]} look like ${classes[to]}`;
      const button = filterButton([from, to], { title }, count < 1000 ? `${count}` : `${Math.round(count / 1000)}k`);
      return element("td", {}, withShare(button, 0.12 + (0.68 * count) / most));
    };
    return element("table", {},
      element("thead", {}, element("tr", {}, element("td"), ...labels.map(heading))),
      element("tbody", {}, ...labels.map((from) => element("tr", {}, heading(from), ...labels.map((to) => cell(from, to))))));
  }

  function pairRows() {
    return [...pairs].sort((a, b) => b[1] - a[1]).slice(0, MAX_PAIRS).map(([pair, count]) => {
      const from = Math.floor(pair / classes.length), to = pair % classes.length, title = `${classes[from]} → ${classes[to]}`;
      return filterButton([from, to], { className: "row", title }, text(title), text(number(count)));
    });
  }

  const asMatrix = pairs.size > 0 && classes.length <= MAX_MATRIX_CLASSES && classes.every(({ length }) => length <= MAX_MATRIX_NAME);
  $("classes").append(...classRows());
  $("confusions").append(...(asMatrix ? [matrix()] : pairRows()));
  $("confusions-hint").textContent = asMatrix ? "Rows: given. Columns: suggested."
    : pairs.size ? "The commonest, given → suggested." : review.data.judged ? "No label is suspect." : "The labels were not judged.";
}

/** @param {string} words */
const text = (words) => element("span", {}, words);

/** @param {HTMLElement} node @param {number} share */
function withShare(node, share) {
  node.style.setProperty("--share", percent(share));
  return node;
}
