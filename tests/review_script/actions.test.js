// An action does what its label says, and can be undone.
import assert from "node:assert/strict";
import test from "node:test";
import { stateOf } from "../../noisyzoo/review/script/choices.js";
import { repeatDetector } from "../../noisyzoo/review/script/clicks.js";
import { reviewFileName } from "../../noisyzoo/review/script/formats.js";
import { pageData, Person } from "./photo_set.js";

const GIVEN = "cat dog fox cat cat dog fox dog fox";
const stateIn = (person, view) => stateOf(person.review, person.goTo(view).desk.items[0]);

test("only suspects have a suggestion, and Accept says how many take it", () => {
  const ann = new Person("Ann", pageData({ suspects: [0, 1, 2, 8] }));
  assert.equal(ann.goTo("all", 3).press("a").list, GIVEN);
  assert.deepEqual(ann.tick().desk.choices().map(({ text }) => text),
    ["Accept: 3 photos", "Keep: 9 photos", "Drop: 9 photos", "Label: 9 photos…"]);
  assert.equal(ann.press("a").list, "dog fox cat cat cat dog fox dog fox");
  assert.equal(ann.tick(3, 4).choice("a").idle, true);
  assert.equal(ann.goTo("test").tick().press("a").list, "dog fox cat cat cat dog fox dog cat");
});

test("the first ticked card does not decide what is offered for the others", () => {
  assert.equal(new Person("Ann").goTo("all").tick(4, 1).press("a").list, "cat fox fox cat cat dog fox dog fox");
});

test("a suspect whose classes were merged is not given a third", () => {
  const ann = new Person("Ann").goTo("classes").press("2");
  assert.equal(ann.goTo("suspects").tick(0).choice("a").text, "Accept: 0 photos");
});

test("Accept gives the suggestion, and looks pressed only then", () => {
  const ann = new Person("Ann").press("l", "fox").goTo("suspects", 0);
  assert.equal(ann.choice("a").chosen, false);
  assert.match(ann.press("a").list, /^dog\*/);
  assert.equal(ann.goTo("suspects", 0).choice("a").chosen, true);
});

test("what is kept in bulk against the model is verified, or fit would not obey", () => {
  const person = () => new Person("Ann", pageData({ strays: [2, 7] }));
  assert.equal(person().goTo("strays").tick().press("k").list, "cat dog fox* cat cat dog fox dog* fox");
  assert.equal(person().goTo("strays").tick().press("l", "cat").list, "cat dog cat* cat cat dog fox cat* fox");
  assert.equal(person().goTo("all").tick().press("k").list, "cat* dog* fox* cat cat dog fox dog* fox");
  assert.equal(person().tick().press("a").list, "dog fox cat cat cat dog fox dog fox");
});

test("a key at the end of a list decides nothing, also after a reload", () => {
  const ann = new Person("Ann").press("aakdd"), decided = "dog* fox* fox* cat cat dog fox dog fox";
  assert.equal(ann.list, decided);
  assert.equal(ann.reload().goTo("suspects").press("d").list, decided);
  assert.equal(ann.goTo("all", 8).press("kd").list, `${decided}*`);
});

test("Undo survives a reload, says what it undid, and goes back to the card", () => {
  const ann = new Person("Ann").goTo("all", 7).press("d").goTo("suspects").tick().press("a").reload();
  assert.equal(ann.desk.undo(), "Accept: 3 photos");
  ann.reload().press("u");
  assert.deepEqual([ann.list, ann.desk.view.id, ann.desk.at, ann.desk.undoable], [GIVEN, "all", 7, undefined]);
});

test("a double click counts once, and quick clicks all count", () => {
  const counted = (gap) => {
    const repeats = repeatDetector();
    return [1, 2, 3, 3].filter((detail, place) => !repeats({ detail, timeStamp: place * gap })).length;
  };
  assert.deepEqual([counted(60), counted(300)], [1, 4]);
});

test("Keep one keeps the verified copy, or else the largest", () => {
  const sizes = { 3: [80, 60], 4: [160, 120], 5: [40, 30] }, after = (ann) => ann.goTo("copies").press("a").list;
  assert.equal(after(new Person("Ann", pageData({ sizes }))), "cat dog fox - cat - fox dog fox");
  assert.equal(after(new Person("Ann", pageData({ sizes, verified: [5] }))), "cat dog fox - - dog* fox dog fox");
  assert.equal(after(new Person("Ann", pageData({ sizes })).goTo("all", 3).press("k")), "cat dog fox cat* - - fox dog fox");
  assert.equal(new Person("Ann").goTo("copies").tick().choice("a").text, "Drop all but one: 2 photos");
});

test("no choice on a group drops what is left of it, and dropping the last copy says so", () => {
  const ann = new Person("Ann").goTo("all", 8).press("d");
  assert.equal(ann.goTo("leaks", 0).choice("a"), undefined);
  assert.equal(ann.goTo("all", 6).choice("d").text, "Drop last copy");
});

test("a settled leak that comes back is open again, and Accept in bulk does not bring it back", () => {
  const ann = new Person("Ann", pageData({ suspects: [6] })).goTo("leaks").press("a");
  assert.equal(ann.goTo("suspects").tick(0).press("a").list, "cat dog fox cat cat dog - dog fox");
  assert.equal(stateIn(ann.goTo("suspects", 0).press("a"), "leaks"), "open");
  assert.equal(stateIn(ann.press("k"), "leaks"), "keep");
});

test("a search finds a whole path, from this computer or another", () => {
  const { desk } = new Person("Ann", pageData({ root: "/home/a b/pets" }));
  const found = (search) => (desk.show(desk.viewCalled("all"), { search }), desk.items.map(({ photo }) => photo));
  for (const search of ["3.PNG", "/home/a b/pets/3.png", "pets/3", '"C:\\pets\\3.png"', "file:///home/a%20b/pets/3.png", "./3.png"]) {
    assert.deepEqual(found(search), [3], search);
  }
  assert.deepEqual([found("pets"), found("file:///%e0")], [[], []]);
});

test("a download's name is new at each save, and is one word to a shell", () => {
  const at = (second) => new Date(2027, 0, 2, 3, 4, second);
  assert.equal(reviewFileName("-my $(pets)", "Zoë; 'rm'", at(5)), "my-pets-Zoë-rm-20270102-030405.review.json");
  assert.equal(reviewFileName("***", "", at(6)), "photos-20270102-030406.review.json");
});
