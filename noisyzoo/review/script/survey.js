// The arithmetic of the spot check. scoring/spot_check.py has the same, and names its sources.

const TAIL = 0.05;

export class Survey {
  /** @type {Photo[]} The photos that nobody has looked at, in the order of the spot check. */
  waiting = [];
  /** @type {Photo[]} The wrong labels of the sample that stand in for others like them. */
  standingIn;
  #draw;
  #least = Infinity;

  /** @param {Draw} draw @param {Photo[]} order @param {Photo[]} ranking the same photos by doubt @param {(photo: Photo) => Answer} answerOf */
  constructor(draw, order, ranking, answerOf) {
    this.#draw = draw;
    /** @type {Set<Photo>} */
    const sampled = new Set();
    for (const photo of order) {
      const answer = answerOf(photo);
      if (answer === "open") {
        this.waiting.push(photo);
        this.#least = Math.min(this.#least, draw.weights[photo]);
      } else if (answer !== "known" && !this.waiting.length) sampled.add(photo);
    }
    const wrong = [...sampled].filter((photo) => answerOf(photo) === "wrong");
    // The top of the ranking is known as far as it was reviewed, so its answers stand in for no others.
    const top = ranking.slice(0, Math.max(0, ranking.findIndex((photo) => answerOf(photo) === "open")));
    while (top.length && sampled.has(top[top.length - 1])) top.pop();
    const passed = new Set(top);
    this.standingIn = wrong.filter((photo) => !passed.has(photo));
    const { left, low, high } = this.#after(0);
    /** @type {Estimate} */
    this.estimate = {
      left, low: Math.floor(low), high: Math.ceil(high), unchecked: this.waiting.length, answers: sampled.size, wrong: wrong.length,
      answersToHalve: this.answersFor((high - low) / 2),
    };
  }

  /** That the photo is in the sample, after this many more answers. @param {Photo} photo */
  chance(photo, more = 0) {
    return Math.min(1, this.#draw.weights[photo] * this.#limit(more));
  }

  /** About how many more answers make the interval this narrow. @param {number} width */
  answersFor(width) {
    let fewest = 0, most = this.waiting.length;
    while (fewest < most) {
      const more = (fewest + most) >> 1, { low, high } = this.#after(more);
      if (high - low <= width) most = more; else fewest = more + 1;
    }
    return fewest;
  }

  /** @param {number} more */
  #limit(more) {
    return this.#draw.keys[this.waiting[more]] ?? Infinity;
  }

  /** @param {number} more */
  #after(more) {
    let total = 0, variance = 0;
    for (const photo of this.standingIn) {
      const now = this.chance(photo), later = this.chance(photo, more);
      total += (1 - later) / now;
      variance += (1 - later) / (later * now);
    }
    const least = Math.min(1, this.#least * this.#limit(more)), extra = 1 / least - 1;
    const [left, low, high] = [total, gamma(TAIL, total, variance), Math.max(total, gamma(1 - TAIL, total + extra, variance + extra / least))]
      .map((each) => Math.min(each, this.waiting.length - more));
    return { left, low, high };
  }
}

/** A quantile of the gamma distribution. @param {number} share @param {number} mean @param {number} variance */
function gamma(share, mean, variance) {
  if (mean <= 0) return 0;
  const shape = mean ** 2 / variance;
  let low = 0, high = shape + 3 * Math.sqrt(shape) + 3;
  for (let step = 0; step < 50; step++) {
    const middle = (low + high) / 2;
    if (shareBelow(middle, shape) < share) low = middle; else high = middle;
  }
  return (high * variance) / mean;
}

/** By its power series. @param {number} x @param {number} shape */
function shareBelow(x, shape) {
  let sum = 1;
  for (let n = 1, term = 1; term > 1e-15 * sum; n++) sum += term *= x / (shape + n);
  return sum * Math.exp(shape * Math.log(x) - x - logGamma(shape + 1));
}

/** By Stirling's series. @param {number} x @returns {number} */
const logGamma = (x) => (x < 20 ? logGamma(x + 1) - Math.log(x)
  : (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5));
