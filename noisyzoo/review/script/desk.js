// Where the person is: the view, its filters, the selected and ticked cards, and what a key would decide.
import { bulkChanges, choicesFor, needsDecision, stateOf } from "./choices.js";
import { filtered, makeViews } from "./views.js";
/** @import { Review } from "./review.js" */
/** @import { Filter, View } from "./views.js" */

export class Desk {
  /** @type {Filter} */
  filter = {};
  /** @type {Item[]} Filtered once, so that no card moves from under the pointer when it is decided. */
  items = [];
  at = 0;
  /** @type {Set<Item>} */
  ticked = new Set();
  /** @type {{action: Action, place: Pick<Desk, "view" | "filter" | "items" | "at">}[]} */
  undoable = [];
  #onAction;

  /** @param {Review} review @param {(actions: Action[]) => void} onAction */
  constructor(review, onAction) {
    this.review = review;
    this.#onAction = onAction;
    this.views = makeViews(review);
    this.view = this.views[0];
    this.show(this.views.find((view) => view.items().length) ?? this.view);
  }

  /** @returns {Item | undefined} */
  get selected() {
    return this.items[this.at];
  }

  /** @param {View} view @param {Filter} filter */
  show(view, filter = {}) {
    Object.assign(this, { view, filter, items: filtered(this.review, view.items(), filter) });
    this.at = view.id === "all" ? 0 : Math.max(0, this.#nextOpen(0));
    this.ticked.clear();
  }

  /** @param {number} place @param {boolean} ticking whether to tick every card on the way */
  moveTo(place, ticking = false) {
    const to = Math.max(0, Math.min(place, this.items.length - 1));
    if (ticking) for (const item of this.items.slice(Math.min(this.at, to), Math.max(this.at, to) + 1)) this.ticked.add(item);
    this.at = to;
  }

  toggleTick() {
    if (this.selected && !this.ticked.delete(this.selected)) this.ticked.add(this.selected);
  }

  /** Leaves out what has been decided or disputed, which a decision in bulk would overrule unseen. */
  tickAllOpen() {
    this.ticked = new Set(this.items.filter((item) => stateOf(this.review, item) === "open"));
  }

  /** What can be decided now: about all the ticked cards, or else about the selected one. @returns {Choice[]} */
  choices() {
    const [first] = this.ticked;
    if (!first) return this.selected ? choicesFor(this.review, this.selected) : [];
    return choicesFor(this.review, first).filter(({ key }) => !/\d/.test(key)).map(({ key, text, short, picks }) => ({
      key, text: "photo" in first ? (short ?? text) : text, picks, bulk: true, changes: (label) => bulkChanges(this.review, [...this.ticked], key, label),
    }));
  }

  /** @param {Choice} choice @param {{label?: string, advance?: boolean}} options */
  decide(choice, { label = "", advance = true } = {}) {
    const changes = choice.changes(label), { view, filter, items, at } = this;
    this.ticked.clear();
    if (!changes.length) return;
    const action = this.review.decisions.decision(changes, choice.bulk ?? false);
    this.undoable.push({ action, place: { view, filter, items, at } });
    this.#onAction(this.review.add([action]));
    if (advance && choice.key !== "r") this.moveTo(view.id === "all" ? at + 1 : Math.max(this.#nextOpen(at), at));
  }

  /** Goes back to the card as well, so that the person sees what was undone. */
  undo() {
    const last = this.undoable.pop();
    if (!last) return;
    this.#onAction(this.review.add([this.review.decisions.undoing(last.action)]));
    Object.assign(this, last.place).ticked.clear();
  }

  /** @param {number} from */
  #nextOpen(from) {
    return this.items.findIndex((item, place) => place >= from && needsDecision(stateOf(this.review, item)));
  }
}
