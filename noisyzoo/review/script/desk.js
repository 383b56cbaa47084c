// Where the person is: the view, its filters, the selected and ticked cards, and what a key would decide.
import { advise } from "./advice.js";
import { bulkChoices } from "./bulk.js";
import { choicesFor, needsDecision, stateOf } from "./choices.js";
import { opening } from "./opening.js";
import { filtered, keyOf, makeViews } from "./views.js";
/** @import { Review } from "./review.js" */
/** @import { View } from "./views.js" */

export class Desk {
  /** @type {Filter} */
  filter = {};
  /** @type {Item[]} Filtered once, so that no card moves from under the pointer when it is decided. */
  items = [];
  /** Past the last card once the list is worked through, so that one key too many decides nothing. */
  at = 0;
  /** @type {ReadonlySet<Item>} */
  ticked = new Set();
  /** @type {{ticked?: ReadonlySet<Item>, entries?: number, choices: Choice[]}} Counting what they change takes a while. */
  #bulk = { choices: [] };
  #onEntries;

  /** @param {Review} review @param {(entries: Action[]) => void} onEntries */
  constructor(review, onEntries) {
    this.review = review;
    this.#onEntries = onEntries;
    this.views = makeViews(review);
    this.view = this.views[0];
    const { step } = advise(review);
    this.show(this.views.find((view) => this.openIn(view)) ?? this.views.find(({ id }) => id === step) ?? this.views.find((view) => view.items().length) ?? this.view);
  }

  /** @returns {Item | undefined} */
  get selected() {
    return this.items[this.at];
  }

  get undoable() {
    return this.review.decisions.undoable(this.review.data.id);
  }

  /** @param {string} id */
  viewCalled(id) {
    return this.views.find((view) => view.id === id) ?? this.view;
  }

  /** How many of its cards wait for a decision. @param {View} view */
  openIn(view) {
    return view.id === "all" || view.endless ? 0 : view.items().filter((item) => needsDecision(stateOf(this.review, item))).length;
  }

  /** @param {View} view @param {Filter} filter */
  show(view, filter = {}) {
    Object.assign(this, { view, filter, items: filtered(this.review, view.items(), filter) });
    this.at = view.id === "all" || filter.state ? 0 : this.#nextOpen(0);
    this.untick();
  }

  /** @param {number} place @param {boolean} ticking whether to tick every card on the way */
  moveTo(place, ticking = false) {
    const to = Math.max(0, Math.min(place, this.items.length - 1));
    if (ticking && !this.view.endless) this.ticked = new Set([...this.ticked, ...this.items.slice(Math.min(this.at, to), Math.max(this.at, to) + 1)]);
    this.at = to;
  }

  toggleTick() {
    const ticked = new Set(this.ticked);
    if (this.selected && !this.view.endless && !ticked.delete(this.selected)) ticked.add(this.selected);
    this.ticked = ticked;
  }

  /** Leaves out what has been decided or disputed, which a decision in bulk would overrule unseen. */
  tickAllOpen() {
    if (this.view.endless) return;
    const open = this.view.id === "disputes" ? "disputed" : "open";
    this.ticked = new Set(this.items.filter((item) => stateOf(this.review, item) === open));
  }

  untick() {
    this.ticked = new Set();
  }

  /** What can be decided now: about all the ticked cards, or else about the selected one. @returns {Choice[]} */
  choices({ alone = false } = {}) {
    const { review, ticked } = this, entries = review.decisions.entries.size;
    if (alone || !ticked.size) return this.selected ? choicesFor(review, this.selected) : [];
    if (this.#bulk.ticked !== ticked || this.#bulk.entries !== entries) {
      this.#bulk = { ticked, entries, choices: bulkChoices(review, [...ticked], this.view) };
    }
    return this.#bulk.choices;
  }

  /** @param {Choice} choice @param {{label?: string, advance?: boolean}} options @returns {string} what was done to ticked cards */
  decide(choice, { label = "", advance = true } = {}) {
    if (choice.idle) return "";
    const changes = choice.changes(label, false), done = choice.describe?.(label) ?? "", { at } = this;
    if (changes.length) this.#record(this.review.decision(changes, choice.bulk ? { bulk: true } : {}), done);
    if (done) this.untick();
    else if (this.selected && this.ticked.has(this.selected)) this.toggleTick();
    // The answers of a spot check count only up to the first gap, so it comes back to a photo that was skipped.
    if (advance && choice.key !== "r") this.at = this.view.id !== "all" ? this.#nextOpen(this.view.spot ? 0 : at) : done ? at : at + 1;
    return done;
  }

  /** @param {string} name @param {Action[]} actions of a review file @param {string} person @returns {Action[]} those that were new */
  open(name, actions, person) {
    const entry = opening(this.review, actions, person), offered = new Set(actions);
    if (entry.brings.length) this.#record(entry, `Open ${name}`);
    return entry.brings.filter((action) => offered.has(action));
  }

  /** Goes back to the card as well, so that the person sees what was undone. @returns {string} as `decide` gave it */
  undo() {
    const last = this.undoable;
    if (!last?.local) return "";
    this.#onEntries(this.review.add([this.review.decisions.undoing(last)]));
    const { view, filter, card, done } = last.local;
    this.show(this.viewCalled(view), filter);
    const place = this.items.findIndex((item) => keyOf(this.review, item) === card);
    if (place >= 0) this.at = place;
    return done;
  }

  /** @param {Action} entry @param {string} done */
  #record(entry, done) {
    const { review, view, filter, selected } = this;
    const local = { page: review.data.id, view: view.id, filter, card: selected && keyOf(review, selected), done };
    this.#onEntries(review.add([{ ...entry, local }]));
  }

  /** @param {number} from */
  #nextOpen(from) {
    const place = this.items.findIndex((item, each) => each >= from && needsDecision(stateOf(this.review, item)));
    return place < 0 ? this.items.length : place;
  }
}
