"use strict";
// A photo is its position in the lists of `data`, most suspect first. The user's text only ever enters as text nodes.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const MAX_MATRIX_CLASSES = 12, MAX_PAIRS = 30, MAX_CLASS_ROWS = 500, DROP = -1;
const FILE_NAME = "corrected_labels.csv", STORAGE_KEY = `noisyzoo-review-${data.identity}`;
const SPLITS = { t: "train", v: "val", e: "test" };

const decisions = new Map(); // photo → its new label, or DROP
const undoable = [];
let shown = [], selected = null;

function recall() {
  try { return JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? []; } catch { return []; }
}

function restore() {
  decisions.clear();
  for (const [photo, label] of recall()) decisions.set(photo, label);
  cards.forEach((_, photo) => paint(photo));
  refresh();
}

function remember() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify([...decisions]));
  } catch {
    announce("This browser cannot remember your decisions. Download the CSV before you close the page.");
  }
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const number = (count) => count.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const source = (thumbnail) => `data:image/webp;base64,${thumbnail}`;
const labelFor = (photo, action) => ({ accept: data.alternative[photo], keep: data.given[photo], drop: DROP })[action];

function announce(...parts) {
  $("saved").replaceChildren(...parts);
  $("saved").hidden = false;
}

function stateOf(photo) {
  const label = decisions.get(photo);
  return label === undefined ? "open" : label === DROP ? "drop" : label === data.given[photo] ? "keep" : "accept";
}

function suggestion(photo) {
  return stateOf(photo) === "accept" ? decisions.get(photo) : data.alternative[photo];
}

// Cards

const cards = data.thumbnails.map((thumbnail, photo) => {
  const card = $("card").content.firstElementChild.cloneNode(true);
  card.dataset.photo = photo;
  Object.assign(card.querySelector("img"), { src: source(thumbnail), alt: data.paths[photo] });
  card.querySelector(".score").textContent = percent(data.scores[photo]);
  return card;
});
const divider = element("p", { id: "divider" }, "Not flagged, but next in line. These labels are probably right.");
$("cards").append(...cards.slice(0, data.suspects), divider, ...cards.slice(data.suspects));

function paint(photo) {
  const card = cards[photo], state = stateOf(photo);
  card.dataset.state = state;
  for (const [part, label] of [[".given", data.given[photo]], [".suggested", suggestion(photo)]]) {
    Object.assign(card.querySelector(part), { textContent: data.classes[label], title: data.classes[label] });
  }
  for (const button of card.querySelectorAll("button")) button.ariaPressed = button.dataset.action === state;
}

function select(photo, { reveal = false } = {}) {
  cards[selected]?.classList.remove("selected");
  selected = photo ?? null;
  $("inspector").hidden = selected === null;
  if (selected === null) return;
  cards[photo].classList.add("selected");
  if (reveal) {
    cards[photo].focus({ preventScroll: true });
    cards[photo].scrollIntoView({ block: "nearest" });
  }
  Object.assign($("photo"), { src: source(data.thumbnails[photo]), alt: data.paths[photo] });
  $("path").textContent = data.root === null ? `Sample ${data.paths[photo]}` : data.paths[photo];
  for (const [side, label] of [["given", data.given[photo]], ["suggested", suggestion(photo)]]) {
    $(`${side}-name`).textContent = data.classes[label];
    const title = `A typical photo of ${data.classes[label]}`;
    const examples = (data.examples[label] ?? []).map((each) => element("img", { src: source(each), alt: title, title }));
    $(`${side}-examples`).replaceChildren(...examples);
  }
  $("relabel").value = "";
}

// Decisions

function apply(changes) {
  for (const [photo, label] of changes) {
    if (label === undefined) decisions.delete(photo); else decisions.set(photo, label);
    paint(photo);
  }
  remember();
}

function decide(changes) {
  undoable.push(changes.map(([photo]) => [photo, decisions.get(photo)]));
  apply(changes);
}

function decideAndAdvance(label) {
  const next = shown[shown.indexOf(selected) + 1] ?? selected;
  decide([[selected, label]]);
  refresh(next, { reveal: true });
}

function undo() {
  const changes = undoable.pop();
  if (!changes) return;
  apply(changes);
  refresh(changes[0][0], { reveal: true });
}

const openSuspects = () => shown.filter((photo) => photo < data.suspects && !decisions.has(photo));

// Filters

function refresh(wanted = selected, options = {}) {
  const given = $("given").value, suggested = $("suggested").value, state = $("state").value;
  const matches = (photo) =>
    (!given || data.given[photo] === +given) &&
    (!suggested || data.alternative[photo] === +suggested) &&
    (!state || stateOf(photo) === state);
  shown = [...cards.keys()].filter(matches);
  cards.forEach((card, photo) => { card.hidden = !matches(photo); });
  divider.hidden = !shown.some((photo) => photo >= data.suspects);
  $("empty").hidden = shown.length > 0;
  for (const button of document.querySelectorAll("nav button")) {
    const { dataset } = button;
    button.ariaPressed = dataset.given === given && (!dataset.suggested || dataset.suggested === suggested);
  }

  const tally = { open: 0, accept: 0, keep: 0, drop: 0 };
  for (const photo of decisions.keys()) tally[stateOf(photo)]++;
  const reviewed = [...decisions.keys()].filter((photo) => photo < data.suspects).length;
  $("progress").textContent = `${number(reviewed)} of ${number(data.suspects)} suspects reviewed · ` +
    `${number(tally.accept)} relabelled, ${number(tally.keep)} kept, ${number(tally.drop)} dropped`;
  const open = openSuspects().length;
  Object.assign($("accept-all"), { textContent: `Accept ${number(open)} shown`, disabled: !open });
  $("undo").disabled = !undoable.length;
  select(shown.includes(wanted) ? wanted : shown[0], options);
}

function filterButton(given, suggested, properties, ...children) {
  const button = element("button", properties, ...children);
  Object.assign(button.dataset, { given, suggested });
  button.onclick = () => {
    const clear = button.ariaPressed === "true";
    $("given").value = clear ? "" : given;
    $("suggested").value = clear ? "" : suggested;
    refresh(null, { reveal: true });
  };
  return button;
}

function withShare(node, share) {
  node.style.setProperty("--share", percent(share));
  return node;
}

// Classes and confusions

const labels = [...data.classes.keys()];
const flagged = labels.map(() => 0), pairs = new Map();
for (let photo = 0; photo < data.suspects; photo++) {
  const pair = `${data.given[photo]} ${data.alternative[photo]}`;
  pairs.set(pair, (pairs.get(pair) ?? 0) + 1);
  flagged[data.given[photo]]++;
}

function drawClasses() {
  const ranked = labels.filter((label) => data.noise[label] !== null).sort((a, b) => data.noise[b] - data.noise[a]);
  for (const label of ranked.slice(0, MAX_CLASS_ROWS)) {
    const cells = [data.classes[label], number(flagged[label])].map((text) => element("span", {}, text));
    cells.push(withShare(element("span", { className: "bar" }), data.noise[label]));
    cells.push(element("span", {}, percent(data.noise[label])));
    $("classes").append(filterButton(label, "", { className: "row", title: data.classes[label] }, ...cells));
  }
}

function drawMatrix() {
  const most = Math.max(...pairs.values());
  const heading = (label) => element("th", { title: data.classes[label] }, element("span", {}, data.classes[label]));
  const cell = (given, suggested) => {
    const count = pairs.get(`${given} ${suggested}`);
    if (!count) return element("td", { className: given === suggested ? "same" : "" });
    const title = `${number(count)} given as ${data.classes[given]} look like ${data.classes[suggested]}`;
    const button = filterButton(given, suggested, { title }, count < 1000 ? count : `${Math.round(count / 1000)}k`);
    return element("td", {}, withShare(button, 0.12 + (0.78 * count) / most));
  };
  const rows = labels.map((given) => element("tr", {}, heading(given), ...labels.map((each) => cell(given, each))));
  const head = element("thead", {}, element("tr", {}, element("td"), ...labels.map(heading)));
  $("confusions-hint").textContent = "Rows are given labels, and columns suggested ones. Click a cell to review it.";
  $("confusions").append(element("table", {}, head, element("tbody", {}, ...rows)));
}

function drawPairs() {
  $("confusions-hint").textContent = pairs.size ? "The commonest, given → suggested." : "No label is suspect.";
  for (const [pair, count] of [...pairs].sort((a, b) => b[1] - a[1]).slice(0, MAX_PAIRS)) {
    const [given, suggested] = pair.split(" ");
    const title = `${data.classes[given]} → ${data.classes[suggested]}`;
    const cells = [title, number(count)].map((text) => element("span", {}, text));
    $("confusions").append(filterButton(given, suggested, { className: "row", title }, ...cells));
  }
}

// The corrected CSV

function cell(text) {
  const inert = /^'*[=+\-@\t\r]/.test(text) ? `'${text}` : text; // or a spreadsheet would run it as a formula
  return /[",;\r\n]|^\s|\s$/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function download() {
  const root = data.root === null ? [] : [data.root], unreviewed = $("unreviewed").value;
  const lines = [["path", "label", "split", ...root.map(() => "root")].join()];
  const byPath = [...data.paths.keys()].sort((a, b) =>
    data.paths[a] - data.paths[b] || (data.paths[a] < data.paths[b] ? -1 : 1));
  let changed = 0;
  for (const photo of byPath) {
    const label = decisions.get(photo) ?? labelFor(photo, photo < data.suspects ? unreviewed : "keep");
    if (label === DROP) continue;
    if (label !== data.given[photo]) changed++;
    lines.push([data.paths[photo], data.classes[label], SPLITS[data.splits[photo]], ...root].map(cell).join());
  }
  // Without the byte-order mark, Excel would not read it as UTF-8.
  const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: FILE_NAME }).click();
  const kept = lines.length - 1;
  const counts = `${number(kept)} photos, ${number(changed)} relabelled, ${number(byPath.length - kept)} dropped. `;
  const next = data.root === null
    ? ["Each path is an index into your data set."]
    : ["Train on it with ", element("code", {}, `noisyzoo fit ${FILE_NAME}`)];
  announce(counts, ...next);
  $("saved").scrollIntoView({ block: "nearest" });
}

// Mouse and keyboard

function neighbour(key) {
  const at = shown.indexOf(selected), step = key === "arrowleft" || key === "arrowup" ? -1 : 1;
  if (key === "arrowleft" || key === "arrowright") return shown[at + step];
  const from = cards[selected];
  for (let position = at + step; shown[position] !== undefined; position += step) {
    const card = cards[shown[position]];
    if (card.offsetTop !== from.offsetTop && card.offsetLeft === from.offsetLeft) return shown[position];
  }
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), action = { a: "accept", k: "keep", d: "drop" }[key];
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.target.matches("select")) return;
  if (key === (modified ? "z" : "u")) undo();
  else if (modified || selected === null) return;
  else if (action) decideAndAdvance(labelFor(selected, action));
  else if (key.startsWith("arrow")) select(neighbour(key) ?? selected, { reveal: true });
  else return;
  event.preventDefault();
});

$("cards").onclick = ({ target }) => {
  const card = target.closest(".card"), { action } = target.dataset;
  if (!card) return;
  const photo = +card.dataset.photo, next = shown[shown.indexOf(photo) + 1];
  if (action) decide([[photo, stateOf(photo) === action ? undefined : labelFor(photo, action)]]);
  const leavesTheFilter = $("state").value && stateOf(photo) !== $("state").value;
  refresh(leavesTheFilter ? next : photo);
};

// A menu that was used with the mouse hands the keys back to the cards. One used with the keys must keep them.
let usedMouse = false;
document.addEventListener("pointerdown", () => { usedMouse = true; });
document.addEventListener("keydown", () => { usedMouse = false; });
for (const id of ["given", "suggested", "state"]) $(id).onchange = () => refresh(null, { reveal: usedMouse });
$("relabel").onchange = ({ target: { value } }) => {
  if (!value) return;
  if (usedMouse) return decideAndAdvance(+value);
  decide([[selected, +value]]);
  const photo = selected;
  refresh();
  if (photo === selected) $("relabel").value = value;
};
$("accept-all").onclick = () => {
  decide(openSuspects().map((photo) => [photo, labelFor(photo, "accept")]));
  refresh();
};
$("undo").onclick = undo;
$("download").onclick = download;

for (const [id, blank] of [["given", "any"], ["suggested", "any"], ["relabel", "choose…"]]) {
  $(id).append(new Option(blank, ""), ...labels.map((label) => new Option(data.classes[label], label)));
}
drawClasses();
if (pairs.size && labels.length <= MAX_MATRIX_CLASSES) drawMatrix(); else drawPairs();
window.onload = restore;
// Otherwise a second tab would overwrite the first one's decisions.
window.onstorage = ({ key }) => { if (key === STORAGE_KEY) restore(); };
