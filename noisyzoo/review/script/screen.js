// Draws the whole page from the desk.
import { advise, wrongLabelsLeft } from "./advice.js";
import { Cards } from "./cards.js";
import { $, $button, $input, element, redraw } from "./dom.js";
import { guide } from "./ending.js";
import { Inspector } from "./inspector.js";
import { progress } from "./progress.js";
import { counted, number, wrongLeft } from "./words.js";
/** @import { Desk } from "./desk.js" */
/** @import { Pictures } from "./pictures.js" */
/** @import { View } from "./views.js" */

export const narrow = matchMedia("(max-width: 799px)"); // as in page.css
const COUNT_AFTER_MS = 200;

export class Screen {
  #desk;
  /** @type {{view?: View, entries?: number}} */
  #counted = {};
  /** @type {number | undefined} */
  #timer;

  /** @param {Desk} desk @param {Pictures} pictures */
  constructor(desk, pictures) {
    this.#desk = desk;
    this.cards = new Cards(desk, pictures);
    this.inspector = new Inspector(desk, pictures);
  }

  /** The views that hold something, or that the person is in. */
  views() {
    return this.#desk.views.filter((view) => view === this.#desk.view || view.items().length);
  }

  /** Where the overview has no column of its own, it covers the cards until anything else is done. @param {boolean} shown */
  showOverview(shown) {
    $("show-overview").ariaPressed = `${shown}`;
    document.body.classList.toggle("overview", shown);
  }

  draw() {
    this.#drawToolbar();
    this.cards.draw();
    this.inspector.draw();
    // Counting takes a pass over every photo, so it follows a decision a moment later and never delays the next card.
    if (this.#counted.view !== this.#desk.view) this.#drawCounts();
    else if (this.#counted.entries !== this.#desk.review.decisions.entries.size) this.#timer ??= setTimeout(() => this.#drawCounts(), COUNT_AFTER_MS);
  }

  /** Brings the selection into view, and hands it the keys. On a narrow screen, the inspector stands for the card. */
  reveal({ focus = true } = {}) {
    const target = (narrow.matches ? undefined : this.cards.selected) ?? $("inspector");
    if (focus) target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "nearest" });
  }

  #drawCounts() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#counted = { view: this.#desk.view, entries: this.#desk.review.decisions.entries.size };
    this.#drawViews();
    this.#drawProgress();
  }

  #drawViews() {
    const current = this.#desk.view;
    redraw($("views"), ...this.views().map((view) => {
      const open = this.#desk.openIn(view);
      const count = view.id === "all" ? number(view.items().length) : open ? `${number(open)} left` : "done";
      return element("button", { name: view.id, ariaCurrent: `${view === current}` }, view.title, ...(view.endless ? [] : [" ", element("small", {}, count)]));
    }));
  }

  #drawToolbar() {
    const { filter, ticked, undoable, view, selected } = this.#desk;
    for (const name of /** @type {const} */ (["given", "suggested", "state"])) {
      Object.assign($(`filter-${name}`), { ariaPressed: `${Boolean(filter[name])}` }).children[0].textContent = filter[name] ?? "any";
    }
    if ($input("search").value !== (filter.search ?? "")) $input("search").value = filter.search ?? "";
    $("tick-all").textContent = ticked.size ? `Untick ${number(ticked.size)}` : "Tick all open";
    Object.assign($button("tick"), { disabled: !selected, textContent: selected && ticked.has(selected) ? "Untick" : "Tick" });
    Object.assign($button("undo"), { disabled: !undoable, title: `Undo ${undoable?.local?.done || "the last decision"} (U)` });
    $("advice").textContent = view.advice;
    document.body.dataset.view = view.id;
    document.body.classList.toggle("endless", Boolean(view.endless));
    document.body.classList.toggle("ticking", ticked.size > 0);
  }

  #drawProgress() {
    const { review, view } = this.#desk, { tally, recent, agreed } = progress(review), advice = advise(review), left = wrongLabelsLeft(review);
    $("tally").textContent = `${number(tally.change)} relabelled, ${number(tally.keep)} kept, ${number(tally.drop)} dropped.`;
    $("agreement").textContent = recent ? `You agreed with ${agreed} of the last ${counted(recent, "suspect")}.` : "";
    $("remaining").textContent = left ? wrongLeft(left) : "";
    Object.assign($button("next-step"), { name: advice.step, textContent: `Next: ${advice.action}`, title: advice.why });
    redraw($("guide"), ...(view.endless ? guide(this.#desk, advice) : []));
  }
}
