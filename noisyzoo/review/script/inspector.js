// The selected card, large: its photos, what to compare them with, and its choices.
import { doubt, STATE_NAMES, suggestionCaption, typicalOf } from "./cards.js";
import { stateOf } from "./choices.js";
import { $, counted, element, number, redraw } from "./dom.js";
import { pairSubject } from "./review.js";
/** @import { Desk } from "./desk.js" */
/** @import { Pictures } from "./pictures.js" */

const MAX_MEMBERS = 60, MAX_TICKED_SHOWN = 12;

export class Inspector {
  /** @type {Photo[]} The photos in view, the selected one first. */
  photos = [];
  #desk;
  #pictures;
  #review;

  /** @param {Desk} desk @param {Pictures} pictures */
  constructor(desk, pictures) {
    this.#desk = desk;
    this.#pictures = pictures;
    this.#review = desk.review;
  }

  draw() {
    const { selected: item, ticked } = this.#desk, choices = this.#desk.choices();
    this.photos = [];
    $("inspector").dataset.state = item && !ticked.size ? stateOf(this.#review, item) : "";
    const parts = ticked.size ? this.#ticked([...ticked])
      : !item ? []
      : "photo" in item ? this.#photo(item.photo, item.kind)
      : "photos" in item ? this.#group(item.photos)
      : this.#pair(item.names);
    redraw($("evidence"), ...parts);
    const buttons = choices.map(({ key, text, chosen }) => element("button",
      { name: key, title: text, ariaPressed: chosen === undefined ? null : `${chosen}` },
      element("kbd", {}, key.toUpperCase()), ` ${text}`));
    // The main choices come last and never vary in number, so that they stay put under the pointer.
    const minor = buttons.filter(({ name }) => /[\dr]/.test(name));
    redraw($("choices"),
      element("div", { className: "minor" }, ...minor),
      element("div", { className: "actions" }, ...buttons.filter((button) => !minor.includes(button))));
  }

  /** @param {Photo} photo @param {boolean} sharp */
  #enlargeable(photo, sharp = false) {
    const at = this.photos.push(photo) - 1, { photos } = this;
    const onclick = () => this.#pictures.enlarge(photos, at);
    const properties = { className: "enlarge", name: `photo-${at}`, tabIndex: at ? -1 : 0, onclick };
    return element("button", { ...properties, title: `Open ${this.#review.data.paths[photo]} at full size` }, this.#pictures.draw(photo, { sharp }));
  }

  /** @param {string} caption @param {string} name @param {Photo} photo */
  #comparison(caption, name, photo) {
    const { data } = this.#review, nearest = data.nearest[photo]?.[data.classes.indexOf(name)];
    const photos = nearest ?? typicalOf(this.#review, name).filter((each) => each !== photo);
    return element("section", { className: "comparison" },
      element("h2", {}, `${caption} `, element("b", {}, name), element("small", {}, nearest ? "nearest photos" : "typical photos")),
      element("div", {}, ...photos.slice(0, 4).map((each) => this.#enlargeable(each))));
  }

  /** @param {Photo} photo @param {Item["kind"]} kind */
  #photo(photo, kind) {
    const review = this.#review, { state, verified } = review.outcomes[photo], score = review.data.scores[photo];
    const given = review.given(photo), opinions = [...review.opinions("photo", photo), ...review.opinions("copy", photo)];
    const rival = state === "disputed" ? opinions.map(({ change }) => change.label).find((name) => name && name !== given) : undefined;
    const other = (kind === "dispute" && rival) || review.suggestion(photo);
    const caption = kind === "label" || state === "change" ? suggestionCaption(review, photo) : "or";
    const facts = [
      review.split(photo),
      score >= 0 && `${doubt(score)} likely to be wrong`,
      STATE_NAMES[state],
      (state === "keep" || state === "change") && (verified ? "verified" : "in bulk"),
    ];
    return [
      element("div", { className: "main-photo" }, this.#enlargeable(photo, true)),
      element("p", { className: "facts" }, element("code", { id: "path" }, review.data.paths[photo]), facts.filter(Boolean).join(" · ")),
      ...(state === "disputed" ? [opinionList(opinions, review.changedElsewhere(photo) ? [`The data now says ${given}`] : [])] : []),
      this.#comparison("given", given, photo),
      ...(other === undefined ? [] : [this.#comparison(caption, other, photo)]),
    ];
  }

  /** @param {Photo[]} photos */
  #group(photos) {
    const review = this.#review;
    const members = photos.slice(0, MAX_MEMBERS).map((photo, place) => {
      const { state, label } = review.outcomes[photo], path = review.data.paths[photo];
      const facts = [review.split(photo), STATE_NAMES[state]].filter(Boolean).join(" · ");
      return element("figure", { className: state === "drop" ? "dropped" : "" }, this.#enlargeable(photo, photos.length <= 4),
        element("figcaption", {}, element("b", {}, `${place + 1}. ${label}`), ` ${facts}`, element("code", { title: path }, path)));
    });
    const more = photos.length > MAX_MEMBERS ? [element("p", {}, `and ${number(photos.length - MAX_MEMBERS)} more`)] : [];
    return [element("div", { className: "members" }, ...members, ...more)];
  }

  /** @param {string[]} names */
  #pair(names) {
    const review = this.#review, { classes, given } = review.data;
    const columns = names.map((name) => {
      const label = classes.indexOf(name), size = given.filter((each) => each === label).length;
      return element("section", {}, element("h2", {}, element("b", {}, name), element("small", {}, counted(size, "photo"))),
        ...typicalOf(review, name).map((photo) => this.#enlargeable(photo)));
    });
    const opinions = review.decisions.standing("classes", pairSubject(names));
    return [element("div", { className: "pair" }, ...columns), ...(opinions.length ? [opinionList(opinions)] : [])];
  }

  /** @param {Item[]} items */
  #ticked(items) {
    const photos = items.slice(0, MAX_TICKED_SHOWN).flatMap((item) => ("photo" in item ? item.photo : "photos" in item ? item.photos[0] : []));
    return [
      element("h2", {}, element("b", {}, `${counted(items.length, "card")} ticked`)),
      element("p", { className: "facts" }, "A choice applies to them all, and marks none as verified. Esc unticks them."),
      element("div", { className: "ticked" }, ...photos.map((photo) => this.#enlargeable(photo))),
    ];
  }
}

/** @param {Opinion[]} opinions @param {string[]} others */
function opinionList(opinions, others = []) {
  const lines = opinions.map(({ change: { about, choice, label }, action }) => {
    const said = { label, merge: `merge as ${label}`, drop: "drop", keep: "keep", open: "" }[choice];
    return `${action.by || "You"}: ${said}${about === "copy" ? " this copy" : action.bulk ? " (in bulk)" : ""}`;
  });
  return element("ul", { id: "opinions" }, ...[...lines, ...others].map((line) => element("li", {}, line)));
}
