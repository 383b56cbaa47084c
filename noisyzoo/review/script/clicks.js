// The second half of a double click would act again, on whatever has come under the pointer since the first.

/** Browsers go on counting clicks for half a second or more, in which a quick person has judged the next photo. */
const DOUBLE_CLICK_MS = 250;

/** @returns {(click: Pick<MouseEvent, "detail" | "timeStamp">) => boolean} whether a click only repeats the last that counted */
export function repeatDetector() {
  let last = -Infinity;
  return ({ detail, timeStamp }) => {
    if (detail > 1 && timeStamp - last < DOUBLE_CLICK_MS) return true;
    last = timeStamp;
    return false;
  };
}

/** One rule for every button, but for those that only turn pages. */
export function ignoreDoubleClicks() {
  const repeats = repeatDetector();
  addEventListener("click", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (!event.isTrusted || !repeats(event) || target.closest("[data-repeats]") || !target.closest("button, [role=option]")) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
}
