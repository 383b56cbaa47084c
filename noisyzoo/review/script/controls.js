// What keys and clicks do.
import { PAGE, pageStart } from "./cards.js";
import { $, $dialog, $input, announce } from "./dom.js";
import { pick } from "./picker.js";
import { narrow } from "./screen.js";
import { photosOf } from "./sides.js";
import { STATE_FILTERS } from "./views.js";
/** @import { Desk } from "./desk.js" */
/** @import { Pictures } from "./pictures.js" */
/** @import { Screen } from "./screen.js" */

const ANY = "(any)";

/** @param {Desk} desk @param {Screen} screen @param {Pictures} pictures */
export function connectControls(desk, screen, pictures) {
  const { review } = desk;
  const everyPhoto = desk.viewCalled("all");

  /** Changes the desk, and shows the result. @param {() => unknown} change */
  function act(change, { focus = true, reveal = true } = {}) {
    change();
    screen.showOverview(false);
    screen.draw();
    if (reveal) screen.reveal({ focus });
  }

  /** @param {string} key @param {{alone?: boolean, focus?: boolean}} options `alone` is for a card's own buttons */
  function choose(key, { alone = false, focus = true } = {}) {
    const choice = desk.choices({ alone }).find((each) => each.key === key), item = desk.selected;
    if (!choice || choice.idle) return;
    const decide = (label = "") => act(() => tell("Done", desk.decide(choice, { label, advance: !alone })), { focus, reveal: !alone });
    if (!choice.picks) return decide();
    const likeliest = desk.ticked.size || !item || item.kind === "spot" ? [] : photosOf(item).flatMap((photo) => review.guesses(photo));
    pick(choice.text, [...new Set([...likeliest, ...review.classes()])], decide);
  }

  /** Says what happened to more than one card. @param {string} what @param {string} done */
  const tell = (what, done) => (done ? announce(`${what}. ${done}.`) : announce());
  const undo = () => act(() => tell("Undone", desk.undo()));

  /** @param {keyof Filter} name @param {string} title @param {() => string[]} options */
  function connectFilter(name, title, options) {
    $(`filter-${name}`).onclick = () => pick(title, [ANY, ...options()], (value) =>
      act(() => desk.show(desk.view, { ...desk.filter, [name]: value === ANY ? undefined : value })));
  }

  /** @param {number} step */
  function nextView(step) {
    const views = screen.views();
    desk.show(views[(views.indexOf(desk.view) + step + views.length) % views.length]);
  }

  /** @param {number} step */
  const turnPage = (step) => desk.moveTo(pageStart(desk) + step * PAGE);
  const tickAll = () => (desk.ticked.size ? desk.untick() : desk.tickAllOpen());
  const enlarge = () => screen.inspector.photos.length && pictures.enlarge(screen.inspector.photos, 0);

  /** @param {KeyboardEvent} event @returns {(() => unknown) | undefined} */
  function commandFor(event) {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey) {
      if (event.shiftKey || event.altKey) return;
      return { z: undo, a: () => act(() => desk.tickAllOpen()), s: () => $("save").click() }[key];
    }
    if (event.altKey) return;
    const row = () => (narrow.matches ? 1 : screen.cards.columns());
    const steps = {
      arrowleft: () => -1, arrowright: () => 1, arrowup: () => -row(), arrowdown: row,
      pageup: () => -PAGE, pagedown: () => PAGE, home: () => -Infinity, end: () => Infinity,
    }[key];
    if (steps) return () => act(() => desk.moveTo(desk.at + steps(), event.shiftKey));
    const command = {
      u: undo,
      x: () => act(() => desk.toggleTick()),
      escape: () => act(() => [desk.untick(), announce()]),
      v: () => act(() => nextView(event.shiftKey ? -1 : 1)),
      c: () => $("filter-given").click(),
      f: enlarge,
      "/": () => $input("search").select(),
      "?": () => $("help").click(),
    }[key] ?? (/^[a-z1-9]$/.test(key) ? () => choose(key) : undefined);
    return command && event.repeat ? () => {} : command; // a key that is held down decides once
  }

  document.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.repeat && event.key === "Enter") return event.preventDefault();
    if (document.querySelector("dialog[open]") || event.defaultPrevented) return;
    if (target === $("search")) {
      if (event.isComposing || !["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
      event.preventDefault();
      return screen.reveal();
    }
    if (!$("list").offsetParent && !/^(v|escape)$/i.test(event.key)) return; // the overview covers the cards
    const command = commandFor(event);
    if (!command) return;
    event.preventDefault();
    command();
  });

  $("cards").onclick = (event) => {
    const target = /** @type {HTMLElement} */ (event.target), card = target.closest("li"), button = target.closest("button");
    if (!card || target.matches("label")) return; // a label passes its click on to the box
    const place = Number(card.dataset.place), ticking = target.matches("input") || event.ctrlKey || event.metaKey;
    if (event.shiftKey) return act(() => desk.moveTo(place, true), { reveal: false });
    desk.moveTo(place);
    if (ticking) return act(() => desk.toggleTick(), { reveal: false });
    if (!button) return act(() => {});
    choose(button.ariaPressed === "true" ? "r" : button.name, { alone: true });
    card.focus({ preventScroll: true });
  };
  $("cards").ondblclick = ({ target }) => /** @type {HTMLElement} */ (target).closest(".frame") && enlarge();
  $("choices").onclick = ({ target, detail }) => {
    const button = /** @type {HTMLElement} */ (target).closest("button");
    if (button) choose(button.name, { focus: detail > 0 });
  };
  $("views").onclick = $("evidence").onclick = $("guide").onclick = $("next-step").onclick = ({ target }) => {
    const name = /** @type {HTMLElement} */ (target).closest("button")?.name, view = desk.views.find(({ id }) => id === name);
    if (view) act(() => desk.show(view)); else if (name === "save" || name === "stop") $("save").click();
  };

  $input("search").oninput = () => act(() => desk.show(everyPhoto, { search: $input("search").value }), { reveal: false });
  connectFilter("given", "Show the class", () => review.classes());
  connectFilter("suggested", "Show photos that look like", () => review.classes());
  connectFilter("state", "Show cards that are", () => Object.keys(STATE_FILTERS));
  $("tick-all").onclick = () => act(tickAll);
  $("undo").onclick = undo;
  $("tick").onclick = () => act(() => desk.toggleTick(), { focus: false });
  $("show-overview").onclick = () => screen.showOverview($("show-overview").ariaPressed !== "true");
  $("previous").onclick = () => act(() => desk.moveTo(desk.at - 1), { focus: false });
  $("next").onclick = () => act(() => desk.moveTo(desk.at + 1), { focus: false });
  $("previous-page").onclick = () => act(() => turnPage(-1));
  $("next-page").onclick = () => act(() => turnPage(1));
  $("dismiss").onclick = () => act(() => announce());
  $("open-notes")?.addEventListener("click", () => $dialog("notes").showModal());

  /** A class shows all of its photos, and a confusion its suspects. @param {Filter} filter */
  return (filter) => act(() => desk.show(filter.suggested ? desk.views[0] : everyPhoto, filter));
}
