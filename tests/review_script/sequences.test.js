// Three people decide, undo, reload, open each other's files and refit, in a random order.
import assert from "node:assert/strict";
import test from "node:test";
import { stateOf } from "../../noisyzoo/review/script/choices.js";
import { CLASSES, pageData, Person, random, refitted } from "./photo_set.js";

const SEEDS = Number(process.env.SEEDS ?? 200), STEPS = 60;
/** Undo reaches a refitted page, for a photo that the data had verified. */
const RARE_SEEDS = [6437];

/** All that the cards show. */
function shown({ review, desk }) {
  const cards = desk.views.filter(({ id }) => id !== "classes").map((view) => view.items().map((item) => stateOf(review, item)));
  return structuredClone({ outcomes: review.outcomes, cards, classes: review.classes() });
}

const byPath = ({ review }, pick) => Object.fromEntries(review.data.paths.map((path, photo) => [path, pick(review.outcomes[photo])]));
const listed = (person) => byPath(person, ({ label, verified, dropped }) => !dropped && [label, verified]);
const emptied = ({ review }) => review.groups.filter(({ photos }) => photos.every((photo) => review.outcomes[photo].dropped))
  .map(({ photos }) => photos.map((photo) => review.data.paths[photo]).sort().join());

function play(seed) {
  const below = random(seed), any = (list) => list[below(list.length)];
  const first = pageData({ suspects: [0, 1, 3, 6, 8], strays: [1, 7], verified: [4], lookAlikes: [[0, 1], [1, 2], [0, 2]] });
  const people = ["Ann", "Bob", "Cy"].map((name) => Object.assign(new Person(name, first), { before: [] }));
  const files = [], emptiedOnPurpose = new Set();

  function decide(person) {
    const { desk, review } = person, view = any([...desk.views, desk.viewCalled("all"), desk.viewCalled("disputes")]);
    person.goTo(view.id, below(view.items().length));
    if (!below(4)) person.tick(...Array.from({ length: below(4) }, () => below(desk.items.length)));
    const choice = any(desk.choices()), before = shown(person), gone = emptied(person), entries = person.stored.length, card = desk.selected;
    if (!choice) return;
    const done = desk.decide(choice, { label: choice.picks ? any(review.classes()) : "" });
    if (person.stored.length > entries) person.before.push(before);
    const changed = review.outcomes.filter(({ label, dropped }, at) => label !== before.outcomes[at].label || dropped !== before.outcomes[at].dropped);
    if (/photos?$/.test(done)) assert.ok(changed.length <= Number(done.match(/(\d+) photo/)[1]), `${done} changed ${changed.length}`);
    if (/[mo]/.test(choice.key) && !done && !card.names) assert.notEqual(stateOf(review, card), "disputed", "taking a side settles it");
    if (!card?.names && !/[mor]/.test(choice.key)) {
      assert.ok(review.outcomes.every(({ state }, at) => state !== "disputed" || before.outcomes[at].state === state || view.id === "disputes"), "nobody disagrees alone");
    }
    for (const group of emptied(person)) if (choice.key === "d" && !gone.includes(group)) emptiedOnPurpose.add(group);
  }

  function open(person) {
    const { review } = person, before = shown(person), entries = person.stored.length;
    const own = [...review.subjects.keys()].flatMap((photo) => review.weigh(photo).held
      .filter(({ action, change }) => !review.decisions.author(action) && change.subject === review.subjects[photo])
      .map(({ change }) => ({ photo, change, was: review.outcomes[photo] })));
    person.open(any(files));
    if (person.stored.length > entries) person.before.push(before);
    for (const { photo, change, was } of own) {
      const now = review.outcomes[photo];
      if (change.choice === "drop" || !was.dropped) assert.equal(now.dropped, was.dropped, "a file changed whether my photo stays");
      if (change.label && !was.dropped) assert.equal(now.label, review.merged(change.label), "a file changed my label");
    }
  }

  function save(person) {
    const text = person.save(), file = JSON.parse(text), { data } = person.review;
    const rows = Object.fromEntries(file.photos.map(({ path, label, verified }) => [path, [label, verified]]));
    assert.deepEqual({ ...Object.fromEntries(file.dropped.map(({ path }) => [path, false])), ...rows }, listed(person), "the file is what the page shows");
    const disputed = (each) => byPath(each, ({ state }) => state === "disputed");
    assert.deepEqual(file.disputed, data.paths.filter((path) => disputed(person)[path]));
    if (file.photos.length) {
      for (const reader of [new Person("Di", first).open(text), new Person("Di", refitted(text, data))]) {
        assert.deepEqual([listed(reader), disputed(reader)], [listed(person), disputed(person)], "another page reads the same from it");
      }
    }
    files.push(text);
    return text;
  }

  for (let step = 0; step < STEPS; step++) {
    const person = any(people), dice = below(40);
    if (dice < 22) decide(person);
    else if (dice < 27) save(person);
    else if (dice < 33) files.length && open(person);
    else if (dice < 37) {
      assert.equal(Boolean(person.desk.undoable), person.before.length > 0);
      if (person.before.length) assert.deepEqual(shown(person.press("u")), person.before.pop(), "Undo restores the exact state");
    } else if (dice < 39) assert.deepEqual(shown(person), shown(person.reload()), "a reload changes nothing");
    else if (CLASSES.filter((name) => person.list.includes(name)).length > 1) {
      const before = listed(person);
      person.reload(refitted(save(person), person.review.data, [any(first.paths)])).before = [];
      assert.deepEqual(listed(person), before, "a refit changes nothing");
    }
    assert.deepEqual(emptied(person).filter((group) => !emptiedOnPurpose.has(group)), [], "a group lost its last photo unasked");
  }
}

test("random sequences of actions, reloads, merges and refits", () => {
  for (const seed of [...RARE_SEEDS, ...Array(SEEDS).keys()]) {
    try {
      play(seed);
    } catch (error) {
      throw new Error(`Seed ${seed}: ${error.message}`, { cause: error });
    }
  }
});
