// What to do next: in place of a card once a list is worked through, and above the cards of a list that has no end.
import { advise, wrongLabelsLeft } from "./advice.js";
import { element } from "./dom.js";
import { counted, number, wrongLeft } from "./words.js";
/** @import { Desk } from "./desk.js" */

/** It is named after a view, as the tabs are. @param {string} name @param {string} text */
const button = (name, text, className = "") => element("button", { name, className }, text);

/** @param {Desk} desk */
export function ending(desk) {
  const { step, action, why } = advise(desk.review), saves = step === "save" || step === "stop";
  const waiting = desk.views.map((view) => ({ view, open: desk.openIn(view) })).filter(({ open }) => open);
  const others = waiting.filter(({ view }) => view.id !== step);
  const next = desk.review.data.root === null ? "Save the list, and apply it to your data set."
    : "When you save a review file, the page gives you the command that trains on it.";
  return element("div", { className: "ending" },
    element("h2", {}, element("b", {}, !waiting.length ? "Every finding is decided" : desk.items.length ? "End of this list" : "Nothing in this list")),
    element("p", {}, why),
    button(step, action, "primary"),
    ...(others.length ? [element("p", {}, "These also wait for you:")] : []),
    ...others.map(({ view, open }) => button(view.id, `${view.title}: ${number(open)} left`)),
    element("p", {}, next),
    ...(saves ? [] : [button("save", "Save…")]));
}

/** @param {Desk} desk @param {Advice} advice */
export function guide({ review, view }, { step, action, why }) {
  const estimate = view.spot === review.spot ? wrongLabelsLeft(review) : view.spot?.survey.estimate;
  const found = !estimate?.answers ? [] : [
    element("p", {}, element("b", {}, wrongLeft(estimate, view.spot === review.spot ? "label" : "test label"))),
    element("p", {}, `${number(estimate.wrong)} of ${counted(estimate.answers, "answer")} found one.`,
      estimate.answersToHalve ? ` About ${number(estimate.answersToHalve)} more would halve the interval.` : ""),
  ];
  if (view.spot === review.testSpot) return found.length ? found : [element("p", {}, "The estimate appears with your first answer.")];
  return [...found, step === view.id ? element("p", {}, step === "spot" ? `${action}.` : why)
    : element("p", {}, `${why} `, button(step, action, "primary"))];
}
