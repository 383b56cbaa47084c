import assert from "node:assert/strict";
import test from "node:test";
import { progress } from "../../noisyzoo/review/script/progress.js";
import { pageData, Person } from "./photo_set.js";

const GIVEN = "cat dog fox cat cat dog fox dog fox";

test("only labels decided one by one are verified", () => {
  const ann = new Person("Ann").press("k");
  ann.desk.tickAllOpen();
  assert.equal(ann.press("a").list, "cat* fox cat cat cat dog fox dog fox");
  ann.desk.moveTo(0);
  ann.desk.moveTo(2, true);
  assert.equal(ann.press("l", "cat").list, "cat* cat cat cat cat dog fox dog fox");
  assert.equal(ann.press("uuu").list, GIVEN);
});

test("near-copies: keep one, keep all, one label for all", () => {
  const after = (keys, label) => [...keys].reduce((ann, key) => ann.goTo("copies", 0).press(key, label), new Person("Ann")).list;
  assert.equal(after("a"), "cat dog fox - - dog fox dog fox");
  assert.equal(after("3"), "cat dog fox cat - - fox dog fox");
  assert.equal(after("3k"), GIVEN);
  assert.equal(after("3r"), GIVEN);
  assert.equal(after("l", "fox"), "cat dog fox fox fox fox fox dog fox");
});

test("keeping one copy never loses them all, and a label brings a dropped copy back", () => {
  const ann = new Person("Ann").goTo("all", 5).press("d").goTo("copies").press("a");
  assert.equal(ann.list, "cat dog fox - cat - fox dog fox");
  assert.equal(ann.goTo("all", 3).press("k").list, "cat dog fox cat* cat - fox dog fox");
});

test("a leak is dropped from either side, even where both sides list one file", () => {
  assert.equal(new Person("Ann").goTo("leaks").press("t").list, "cat dog fox cat cat dog fox dog -");
  const data = pageData();
  data.paths[8] = data.paths[6];
  const rows = JSON.parse(new Person("Ann", data).goTo("leaks").press("a").save()).photos;
  assert.deepEqual(rows.filter(({ path }) => path === "6.png").map(({ split }) => split), ["test"]);
});

test("merges rename every split, follow one another, and settle the suspects between the two classes", () => {
  const ann = new Person("Ann").goTo("classes").press("2");
  assert.equal(ann.list, "dog dog fox dog dog dog fox dog fox");
  assert.deepEqual(ann.review.outcomes.slice(0, 3).map(({ state }) => state), ["merged", "open", "open"]);
  assert.equal(ann.press("2").list, Array(9).fill("fox").join(" "));
  assert.equal(ann.press("uu").list, GIVEN);
});

test("taking a merge back does not turn a kept label into a changed one", () => {
  const ann = new Person("Ann").goTo("classes").press("2").goTo("all", 0).press("k").goTo("classes", 0).press("r");
  assert.equal(ann.list, "cat* dog fox cat cat dog fox dog fox");
});

test("decisions follow the photo into a page that ranks it elsewhere", () => {
  const data = pageData();
  data.paths.reverse();
  data.given.reverse();
  const list = new Person("Ann", { ...data, splits: "evttttttt" }).open(new Person("Ann").press("adk").save()).list;
  assert.equal(list, "fox dog fox dog cat cat fox* - dog*");
});

test("an old decision does not overwrite a label that was since changed elsewhere", () => {
  const edited = new Person("Ann", pageData({ given: [2, 1, 2, 0, 0, 1, 2, 1, 2] })).open(new Person("Ann").press("a").save());
  assert.deepEqual(edited.disputes, [0]);
  assert.equal(edited.press("k").list, "fox* dog fox cat cat dog fox dog fox");
});

test("a foreign, newer or damaged file is refused whole", () => {
  const file = JSON.parse(new Person("Bob").press("a").save()), ann = new Person("Ann");
  const refused = (changes, message) => assert.throws(() => ann.open(JSON.stringify({ ...file, ...changes })), message);
  refused({ name: "cars", sample: { "0.png": "x", "1.png": "y" } }, /“cars”.*“pets”/);
  refused({ sample: { "other.png": "a" } }, /not those of this page/);
  refused({ classes: ["indoors", "outdoors"] }, /not those of this page/);
  refused({ version: 2 }, /newer/);
  refused({ actions: [...file.actions, { ...file.actions[0], changes: [{ about: "classes", subject: "[", choice: "keep" }] }] }, /damaged/);
  assert.throws(() => ann.open("path,label"), /not a review file/);
  assert.equal(ann.list, GIVEN);
  assert.match(ann.open(JSON.stringify({ ...file, name: "moved", sample: { "1.png": "b", "new.png": "z" } })).list, /^dog\*/);
});

test("progress counts agreement one by one", () => {
  const ann = new Person("Ann");
  ann.press("akdu").desk.tickAllOpen();
  const { recent, agreed } = progress(ann.press("a").review);
  assert.deepEqual([recent, agreed], [2, 1]);
});

test("deciding photos that are not suspect leaves the agreement with the suspects in view", () => {
  const count = 60, data = pageData({ given: Array(count).fill(0), splits: "t".repeat(count), scores: Array(count).fill(500) });
  const { recent, agreed } = progress(new Person("Ann", data).press("aak").goTo("all", 3).press("k".repeat(55)).review);
  assert.deepEqual([recent, agreed], [3, 2]);
});

test("Keep names the label that it verifies on a stray, unless it applies to many", () => {
  const { desk } = new Person("Ann", pageData({ strays: [1, 2] })).goTo("strays");
  assert.equal(desk.choices()[0].text, "Keep as dog");
  desk.tickAllOpen();
  assert.equal(desk.choices()[0].text, "Keep: 2 photos");
});
