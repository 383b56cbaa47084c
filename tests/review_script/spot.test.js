import assert from "node:assert/strict";
import { test } from "node:test";
import { advise, wrongLabelsLeft } from "../../noisyzoo/review/script/advice.js";
import { Person, pageData, refitted } from "./photo_set.js";

/** Cats, of which the spot check asks about every 37th in turn. After n answers, each had the chance (n + 1) / count. */
function cats(count, changes = {}) {
  const keys = [];
  for (let place = 0; place < count; place++) keys[(37 * (place + 1)) % count] = (place + 1) / count;
  const spot = { id: "draw", keys, weights: Array(count).fill(1) };
  return pageData({ given: Array(count).fill(0), splits: "t".repeat(count), scores: Array(count).fill(100), groups: [], lookAlikes: [], spot, ...changes });
}
const figures = ({ review }) => ["answers", "wrong", "left", "unchecked"].map((name) => +review.spot.survey.estimate[name].toFixed(6));
const step = ({ review }) => advise(review).step;

test("the estimate follows the decisions through undo, a reload and a merge", () => {
  const ann = new Person("Ann", cats(100)).goTo("spot").press("kdk2");
  assert.deepEqual(figures(ann), [4, 2, 2 * (100 / 5 - 1), 96]);
  assert.deepEqual(figures(ann.reload().press("u")), [3, 1, 100 / 4 - 1, 97]);
  const bob = new Person("Bob", cats(100)).open(ann.save());
  assert.deepEqual(figures(bob), figures(ann));
  assert.deepEqual(figures(bob.goTo("all", 74).press("k")), [3, 0, 0, 97]); // he takes the drop back in another view
});

test("a skipped photo holds up the later answers, and is asked again", () => {
  const ann = new Person("Ann", cats(100)).goTo("spot", 1).press("d");
  assert.deepEqual([figures(ann), ann.desk.at], [[0, 0, 0, 99], 0]);
  assert.deepEqual(figures(ann.press("k")).slice(0, 2), [2, 1]);
});

test("what was decided elsewhere stands in for no other photo, before the spot check or after it", () => {
  const ann = new Person("Ann", cats(100)).goTo("all", 37).press("d").goTo("spot").press("k2");
  assert.deepEqual(figures(ann), [2, 1, 100 / 4 - 1, 97]);
  ann.goTo("suspects").press("kkk").goTo("next").press("k".repeat(8)); // up to photo 11, which was the wrong one
  assert.equal(figures(ann)[2], 100 / 4 - 1);
  assert.equal(figures(ann.press("k"))[2], 0);
});

test("a label that was given in bulk is no answer, and is asked about in this round and the next", () => {
  const ann = new Person("Ann", cats(100, { suspects: [37, 74] })).tick().press("a").goTo("spot");
  assert.deepEqual([figures(ann), ann.choice("k").text, ann.tick().tick(0).desk.ticked.size], [[0, 0, 0, 100], "Keep as dog", 0]);
  const later = new Person("Ann", refitted(ann.save(), ann.review.data));
  assert.deepEqual(figures(ann.press("k1")).slice(0, 2), [2, 1]);
  later.goTo("spot").desk.moveTo(later.desk.items.findIndex(({ photo }) => later.review.data.paths[photo] === "37.png"));
  const { photo } = later.desk.selected;
  assert.equal(later.press("k").review.spot.answerOf(photo), "right");
  assert.equal(later.review.outcomes[photo].label, "dog");
});

test("the advice leads from the suspects through a new fit, the next most doubtful and the spot check to a stop", () => {
  const ann = new Person("Ann", cats(400, { suspects: [...Array(20).keys()] }));
  assert.equal(step(ann.press("a".repeat(19))), "suspects");
  assert.equal(step(ann.press("k")), "next");
  assert.equal(step(ann.press("ua")), "save");

  const bob = new Person("Bob", cats(400, { suspects: [] }));
  assert.equal(bob.desk.view.id, "next");
  assert.equal(step(bob.press(`ddd${"k".repeat(47)}`)), "next");
  assert.equal(step(bob.press("k")), "spot");
  for (bob.goTo("spot"); step(bob) === "spot";) bob.press("k");
  const { train, stop } = JSON.parse(bob.save()).spotCheck;
  assert.ok(stop && train.answers >= 50 && train.low === 0 && train.high <= 0.04 * 400);
  assert.equal(step(bob.press("u")), "spot");

  const after = new Person("Bob", cats(400, { suspects: [0], earlierCheck: train }));
  assert.deepEqual([step(after), step(after.press("a")), wrongLabelsLeft(after.review).high], ["suspects", "stop", train.high - 1]);
  assert.equal(step(after.press("u").tick().press("a")), "next");
});

test("a spot check that finds many wrong labels leads back to the ranking", () => {
  const ann = new Person("Ann", cats(400, { suspects: [] })).press("k".repeat(50)).goTo("spot");
  assert.equal(step(ann.press("dkkk".repeat(12))), "spot");
  assert.equal(step(ann.press("kk")), "next");
});
