// Draws the whole page from the desk.
import { Cards } from "./cards.js";
import { needsDecision, stateOf } from "./choices.js";
import { $, $button, $input, counted, element, number, redraw } from "./dom.js";
import { Inspector } from "./inspector.js";
import { progress } from "./progress.js";
/** @import { Desk } from "./desk.js" */
/** @import { Pictures } from "./pictures.js" */

export const narrow = matchMedia("(max-width: 799px)"); // as in page.css

export class Screen {
  #desk;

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
    this.#drawViews();
    this.#drawToolbar();
    this.#drawProgress();
    this.cards.draw();
    this.inspector.draw();
  }

  /** Brings the selection into view, and hands it the keys. On a narrow screen, the inspector stands for the card. */
  reveal({ focus = true } = {}) {
    const target = (narrow.matches ? undefined : this.cards.selected) ?? $("inspector");
    if (focus) target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "nearest" });
    if (narrow.matches) $("views").querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest", inline: "nearest" });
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
    $("remaining").textContent = `About ${counted(remaining, "wrong label")} left.`;
  }
}
