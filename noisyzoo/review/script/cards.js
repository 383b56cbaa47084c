// The grid. It holds one page of cards, so that a key costs the same however many photos there are.
import { choicesFor, stateOf } from "./choices.js";
import { $, $button, counted, element, number, percent } from "./dom.js";
/** @import { Desk } from "./desk.js" */
/** @import { Pictures } from "./pictures.js" */
/** @import { Review } from "./review.js" */

export const PAGE = 48;
/** @type {Record<State, string>} */
export const STATE_NAMES = { open: "", keep: "kept", change: "changed", drop: "dropped", merged: "merged", disputed: "disputed" };

export class Cards {
  /** @type {Item[]} */
  #items = [];
  #first = 0;
  #desk;
  #pictures;

  /** @param {Desk} desk @param {Pictures} pictures */
  constructor(desk, pictures) {
    this.#desk = desk;
    this.#pictures = pictures;
  }

  get #cards() {
    return /** @type {HTMLElement[]} */ ([...$("cards").children]);
  }

  /** @returns {HTMLElement | undefined} */
  get selected() {
    return this.#cards[this.#desk.at - this.#first];
  }

  columns() {
    return getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
  }

  draw() {
    const { items, at } = this.#desk, first = at - (at % PAGE), shown = items.slice(first, first + PAGE);
    if (items !== this.#items || first !== this.#first) {
      this.#items = items;
      this.#first = first;
      $("cards").replaceChildren(...shown.map((item, place) => this.#make(item, first + place)));
      $("cards-box").scrollTop = 0;
    }
    this.#cards.forEach((card, place) => this.#paint(card, shown[place], first + place === at));
    $("empty").hidden = items.length > 0;
    $("pager").hidden = items.length <= PAGE;
    $("page").textContent = `${number(first + 1)}–${number(first + shown.length)} of ${number(items.length)}`;
    $("place").textContent = items.length ? `${number(at + 1)} of ${number(items.length)}` : "";
    $button("previous-page").disabled = !first;
    $button("next-page").disabled = first + PAGE >= items.length;
  }

  /** @param {Item} item @param {number} place */
  #make(item, place) {
    const { review } = this.#desk;
    const photos = "photo" in item ? [item.photo] : "photos" in item ? item.photos.slice(0, 4)
      : item.names.flatMap((name) => typicalOf(review, name).slice(0, 2));
    const name = "names" in item ? item.names.join(" and ") : review.data.paths[photos[0]];
    const tick = element("input", { type: "checkbox", tabIndex: -1, ariaLabel: `Tick ${name}` });
    const frame = element("div", { className: "frame" }, ...photos.map((photo) => this.#pictures.draw(photo)));
    const card = element("li", { className: "card", ariaLabel: name }, frame,
      element("label", { className: "tick" }, tick), element("span", { className: "badge" }), element("div"));
    card.dataset.place = `${place}`;
    return card;
  }

  /** @param {HTMLElement} card @param {Item} item @param {boolean} selected */
  #paint(card, item, selected) {
    const { review, ticked } = this.#desk, state = stateOf(review, item);
    const [, tick, badge, body] = card.children;
    Object.assign(card, { tabIndex: selected ? 0 : -1, ariaCurrent: `${selected}` });
    /** @type {HTMLInputElement} */ (tick.firstChild).checked = ticked.has(item);
    const lines = captions(review, item), choices = choicesFor(review, item).filter(({ short }) => short);
    const look = JSON.stringify([state, lines, choices]);
    if (card.dataset.look === look) return;
    Object.assign(card.dataset, { state, look });
    const score = item.kind === "label" ? review.data.scores[item.photo] : -1;
    badge.textContent = STATE_NAMES[state] || (score < 0 ? "" : doubt(score));
    body.replaceChildren(
      ...lines.map(([caption, text]) => element("p", { className: caption }, element("span", {}, caption), element("b", { title: text }, text))),
      element("div", { className: "actions" }, ...choices.map(({ key, short = "", chosen }) =>
        element("button", { name: key, tabIndex: -1, ariaPressed: `${chosen}` }, short))));
  }
}

/** Rounding must not turn an estimate into a certainty. @param {number} score in thousandths */
export const doubt = (score) => percent(Math.min(score, 990) / 1000);

/** @param {Review} review @param {string} name */
export const typicalOf = (review, name) => review.data.typical[review.data.classes.indexOf(name)] ?? [];

/** What a card calls the label that Accept would give. @param {Review} review @param {Photo} photo */
export function suggestionCaption(review, photo) {
  return review.outcomes[photo].state === "change" ? "now" : review.suspects.has(photo) ? "suggested" : "or";
}

/** @param {Review} review @param {Item} item @returns {string[][]} */
function captions(review, item) {
  if ("names" in item) return [["class", item.names[0]], ["and", item.names[1]]];
  if ("photos" in item) {
    const labels = new Set(item.photos.map((photo) => review.outcomes[photo].label));
    return [["group", counted(item.photos.length, "photo")], [labels.size > 1 ? "conflict" : "label", [...labels].join(", ")]];
  }
  const { photo } = item, { state } = review.outcomes[photo], given = ["given", review.given(photo)];
  if (item.kind === "dispute" && state === "disputed") {
    const opinions = [...review.opinions("photo", photo), ...review.opinions("copy", photo)];
    return [given, ["said", [...new Set(opinions.map(({ change }) => change.label ?? change.choice))].join(", ")]];
  }
  const offered = item.kind === "label" || state === "change" || review.suspects.has(photo);
  return offered ? [given, [suggestionCaption(review, photo), review.suggestion(photo) ?? "–"]] : [given];
}
