import assert from "node:assert/strict";
import test from "node:test";
import { Decisions } from "../../noisyzoo/review/script/decisions.js";
import { random } from "./photo_set.js";

function decide(log, subject, label) {
  const choice = label ? { choice: "label", label } : { choice: "open" };
  return log.add([log.decision([{ about: "photo", subject, ...choice }])])[0];
}
const standing = (log, subject) => log.standing("photo", subject).map(({ change }) => change.label).sort();
const merge = (into, from) => into.add([...from.actions.values()]);

test("one person's log behaves like a table with an undo stack", () => {
  for (let seed = 0; seed < 100; seed++) {
    const below = random(seed), log = new Decisions(), stack = [];
    let table = {};
    for (let step = 0; step < 30; step++) {
      if (stack.length && !below(3)) {
        const last = stack.pop();
        log.add([log.undoing(last.action)]);
        table = last.table;
      } else {
        const subject = "ab"[below(2)], label = [undefined, "cat", "dog"][below(3)];
        stack.push({ table, action: decide(log, subject, label) });
        table = { ...table, [subject]: label };
      }
      for (const subject of "ab") assert.deepEqual(standing(log, subject), table[subject] ? [table[subject]] : []);
    }
  }
});

test("decisions made apart both stand, until one is made in sight of both", () => {
  const ann = new Decisions(), bob = new Decisions();
  decide(ann, "a", "cat");
  decide(bob, "a", "dog");
  merge(ann, bob);
  assert.deepEqual(standing(ann, "a"), ["cat", "dog"]);
  const settling = decide(ann, "a", "fox");
  merge(bob, ann);
  assert.deepEqual(standing(bob, "a"), ["fox"]);
  ann.add([ann.undoing(settling)]);
  assert.deepEqual(standing(ann, "a"), ["cat", "dog"]);
});

test("an older file of one's own brings back nothing that was changed or undone", () => {
  const log = new Decisions();
  decide(log, "a", "cat");
  const undone = decide(log, "b", "cat"), older = structuredClone([...log.actions.values()]);
  decide(log, "a", "dog");
  log.add([log.undoing(undone)]);
  assert.deepEqual(log.add(older), []);
  assert.deepEqual([standing(log, "a"), standing(log, "b")], [["dog"], []]);
});

test("the order and the number of merges change nothing", () => {
  for (let seed = 0; seed < 100; seed++) {
    const below = random(seed), logs = [new Decisions(), new Decisions(), new Decisions()];
    for (let step = 0; step < 25; step++) {
      const log = logs[below(3)], action = decide(log, "ab"[below(2)], `label ${step}`);
      if (!below(4)) log.add([log.undoing(action)]);
      if (!below(3)) merge(log, logs[below(3)]);
    }
    const shuffled = new Decisions(), all = logs.flatMap((log) => [...log.actions.values()]);
    while (all.length) shuffled.add(all.splice(below(all.length), 1));
    for (const into of logs) for (const from of logs) merge(into, from);
    for (const log of logs) for (const subject of "ab") assert.deepEqual(standing(log, subject), standing(shuffled, subject));
  }
});

test("decisions keep their order when the clock stands still or is set back", (context) => {
  const log = new Decisions(), clock = context.mock.method(Date, "now");
  const times = [5000, 5000, 1000].map((now) => {
    clock.mock.mockImplementation(() => now);
    return decide(log, "a", "cat").time;
  });
  assert.ok(times[0] < times[1] && times[1] < times[2]);
});
