// What to do next, shown in place of a card once a list is worked through.
import { element } from "./dom.js";
import { number } from "./words.js";
/** @import { Desk } from "./desk.js" */

/** Its buttons are named after views, as the tabs are. @param {Desk} desk */
export function ending(desk) {
  const waiting = desk.views.map((view) => ({ view, open: desk.openIn(view) })).filter(({ open }) => open);
  /** @param {string} name @param {string} text */
  const button = (name, text, className = "") => element("button", { name, className }, text);
  const next = desk.review.data.root === null ? "Then save the list, and apply it to your data set."
    : "Then save a review file. The page gives you the command that trains on it.";
  return element("div", { className: "ending" },
    element("h2", {}, element("b", {}, !waiting.length ? "Every finding is decided" : desk.items.length ? "End of this list" : "Nothing in this list")),
    element("p", {}, waiting.length ? "These still wait for you:" : "If most of the last suspects were wrong, go on with the labels that are doubted next."),
    ...waiting.map(({ view, open }) => button(view.id, `${view.title}: ${number(open)} left`)),
    ...(waiting.length ? [] : [button("all", "All photos")]),
    element("p", {}, next),
    button("save", "Save…", waiting.length ? "" : "primary"));
}
