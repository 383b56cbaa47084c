// Chooses one of many names by typing. Only Enter or a click chooses, and while it is open no key reaches the cards.
import { $, $dialog, $input, element } from "./dom.js";
import { folded } from "./views.js";
import { number } from "./words.js";

const MAX_SHOWN = 100;

/** @param {string} title @param {string[]} names @param {(name: string) => void} onPick */
export function pick(title, names, onPick) {
  const dialog = $dialog("picker"), input = $input("picker-input"), list = $("picker-list");
  /** @type {string[]} */
  let shown = [];
  let active = -1;

  /** @param {number} place */
  function activate(place) {
    list.children[active]?.setAttribute("aria-selected", "false");
    const option = list.children[(active = place)];
    option?.setAttribute("aria-selected", "true");
    option?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", option?.id ?? "");
  }

  /** @param {string} name */
  function commit(name) {
    dialog.close();
    onPick(name);
  }

  function filter() {
    const typed = input.value.trim(), matches = matching(names, typed);
    shown = matches.slice(0, MAX_SHOWN);
    list.replaceChildren(...shown.map((name, place) =>
      element("li", { id: `option-${place}`, role: "option", ariaSelected: "false", onclick: () => commit(name) }, name)));
    $("picker-hint").textContent = !matches.length ? "Nothing matches."
      : matches.length > shown.length ? `Type to see the other ${number(matches.length - shown.length)}.`
      : "Enter chooses, and Esc leaves it as it is.";
    activate(typed && shown.length ? 0 : -1); // so that Enter alone chooses nothing
  }

  input.onkeydown = (event) => {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) activate(Math.min(Math.max(active + step, 0), shown.length - 1));
    else if (active >= 0 && !event.repeat) commit(shown[active]);
  };
  input.oninput = filter;
  input.value = "";
  $("picker-title").textContent = title;
  filter();
  dialog.showModal();
  input.focus();
}

/** The exact name first, then names that start so, then the rest. @param {string[]} names @param {string} typed */
function matching(names, typed) {
  const wanted = folded(typed);
  /** @param {string} name */
  const rank = (name) => (name === typed ? 0 : folded(name) === wanted ? 1 : folded(name).startsWith(wanted) ? 2 : 3);
  return names.filter((name) => folded(name).includes(wanted)).sort((a, b) => rank(a) - rank(b));
}
