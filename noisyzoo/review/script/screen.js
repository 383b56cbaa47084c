// Draws the whole page from the desk.
import { Cards } from "./cards.js";
import { needsDecision, stateOf } from "./choices.js";
import { $, $button, $input, counted, element, number, redraw } from "./dom.js";
import { Inspector } from "./inspector.js";
import { progress } from "./progress.js";
/** @import { Desk } from "./desk.js" */
/** @import { Pictures } from "./pictures.js" */
/** @import { View } from "./views.js" */

export const narrow = matchMedia("(max-width: 799px)"); // as in page.css
const COUNT_AFTER_MS = 200;

export class Screen {
  #desk;
  /** @type {{view?: View, actions?: number}} */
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

  draw() {
    this.#drawToolbar();
    this.cards.draw();
    this.inspector.draw();
    // Counting takes a pass over every photo, so it follows a decision a moment later and never delays the next card.
    if (this.#counted.view !== this.#desk.view) this.#drawCounts();
    else if (this.#counted.actions !== this.#desk.review.decisions.actions.size) this.#timer ??= setTimeout(() => this.#drawCounts(), COUNT_AFTER_MS);
  }

  /** Brings the selection into view, and hands it the keys. On a narrow screen, the inspector stands for the card. */
  reveal({ focus = true } = {}) {
    const target = (narrow.matches ? undefined : this.cards.selected) ?? $("inspector");
    if (focus) target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "nearest" });
    if (narrow.matches) $("views").querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #drawCounts() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#counted = { view: this.#desk.view, actions: this.#desk.review.decisions.actions.size };
    this.#drawViews();
    this.#drawProgress();
  }

  #drawViews() {
    const { review, view: current } = this.#desk;
    redraw($("views"), ...this.views().map((view) => {
      const items = view.items(), open = view.id === "all" ? 0 : items.filter((item) => needsDecision(stateOf(review, item))).length;
      const count = view.id === "all" ? number(items.length) : open ? `${number(open)} left` : "done";
      if (view === current) {
        $("advice").textContent = open || view.id === "all" ? view.advice
          : "Nothing is left here. All photos continues with the labels that are doubted next.";
      }
      return element("button", { name: view.id, ariaCurrent: `${view === current}` }, view.title, " ", element("small", {}, count));
    }));
  }

  #drawToolbar() {
    const { filter, ticked, undoable, view } = this.#desk;
    for (const name of /** @type {const} */ (["given", "suggested", "state"])) {
      Object.assign($(`filter-${name}`), { ariaPressed: `${Boolean(filter[name])}` }).children[0].textContent = filter[name] ?? "any";
    }
    if ($input("search").value !== (filter.search ?? "")) $input("search").value = filter.search ?? "";
    $("tick-all").textContent = ticked.size ? `Untick ${number(ticked.size)}` : "Tick all open";
    $button("undo").disabled = !undoable.length;
    document.body.dataset.view = view.id;
  }

  #drawProgress() {
    const { tally, remaining, recent, agreed } = progress(this.#desk.review);
    $("tally").textContent = `${number(tally.change)} relabelled, ${number(tally.keep)} kept, ${number(tally.drop)} dropped.`;
    $("agreement").textContent = recent ? `You agreed with ${agreed} of the last ${counted(recent, "suspect")}.` : "";
    $("remaining").textContent = `About ${counted(remaining, "wrong label")} left that the model can find.`;
  }
}
