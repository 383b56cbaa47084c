// Numbers as the page writes them.

const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
/** @param {number} count */
export const number = (count) => NUMBERS.format(count);
/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;
/** Rounding must not turn an estimate into a certainty. @param {number} score in thousandths */
export const doubt = (score) => percent(Math.min(score, 990) / 1000);
/** @param {Estimate} estimate */
export const wrongLeft = ({ left, low, high }, noun = "label") => `About ${counted(left, `wrong ${noun}`)} left (90% interval: ${number(low)} to ${number(high)}).`;
