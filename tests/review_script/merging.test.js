// Two people's work merges, before and after a refit.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { stateOf } from "../../noisyzoo/review/script/choices.js";
import { pageData, Person, refitted } from "./photo_set.js";

const GIVEN = "cat dog fox cat cat dog fox dog fox";
const refit = (person, doubted) => new Person(person.name, refitted(person.save(), person.review.data, doubted), person.stored);
const goToPath = (person, path) => person.goTo("all", person.review.data.paths.indexOf(path));
const rowOf = (person, path) => person.list.split(" ")[person.review.data.paths.indexOf(path)];

test("two people's files merge, and nothing of one's own changes until it is settled", () => {
  const ann = new Person("Ann").press("aa").goTo("classes").press("k").goTo("copies").press("1");
  const bob = new Person("Bob").press("akd").goTo("classes").press("1").goTo("copies").press("2");
  ann.open(bob.save());
  assert.deepEqual(ann.disputes, ["cat,dog", [5, 4, 3], 1]);
  assert.equal(ann.list, "dog* fox* - - - dog fox dog fox");
  assert.deepEqual(JSON.parse(ann.save()).disputed, ["1.png", "3.png", "4.png", "5.png"]);
  assert.deepEqual([ann.choice("m").text, ann.choice("o").text], ["Stay with mine", "Take Bob's"]);
  assert.equal(ann.press("moo").list, "dog* dog* - - cat - fox dog fox");

  assert.deepEqual(bob.open(ann.save()).disputes, ["cat,dog"]);
  assert.equal(bob.tick().choice("o").text, "Take the other decision: 1 disagreement");
  assert.equal(bob.press("o").list, ann.list);
  assert.deepEqual(ann.open(bob.save()).disputes, []);
});

test("among three people, the choices say whose decision holds and whose would", () => {
  const ann = new Person("Ann").press("a").open(new Person("Bob").press("k").save()).open(new Person("Cy").press("d").save()).goTo("disputes");
  assert.deepEqual([ann.choice("m").text, ann.choice("o").text], ["Stay with mine", "Take Bob's"]);
  assert.deepEqual([rowOf(ann.press("o"), "0.png"), ann.disputes], ["cat*", []]);
});

test("someone who saw my decision and overruled it has only disagreed with me", () => {
  const ann = new Person("Ann").press("ad").goTo("all", 4).press("k"), mine = ann.list;
  const bob = new Person("Bob").open(ann.save()).goTo("suspects", 0).press("k").goTo("suspects", 1).press("r").goTo("copies").press("1");
  assert.equal(ann.open(bob.save()).list, mine);
  assert.deepEqual(ann.reload().disputes, [[5, 4, 3], 0]);
  assert.equal(ann.list, mine);
});

test("a person's own later decisions replace their earlier ones without a question", () => {
  const bob = new Person("Bob").press("aa"), ann = new Person("Ann").open(bob.save());
  bob.press("u").goTo("suspects", 0).press("d");
  assert.deepEqual([ann.open(bob.save()).list, ann.disputes], [bob.list, []]);
});

test("two people without names are not taken for one", () => {
  const first = new Person("").press("a"), second = new Person("").open(first.save()).goTo("suspects", 0).press("d");
  assert.deepEqual(first.open(second.save()).disputes, [0]);
});

test("opening a file can be undone, and that undoes nothing for its maker", () => {
  const ann = new Person("Ann").press("a"), bob = new Person("Bob").press("kd"), before = ann.save();
  assert.equal(ann.open(bob.save()).reload().desk.undo(), "Open a file");
  assert.equal(ann.save(), before);
  assert.equal(bob.open(ann.save()).list, "cat* - fox cat cat dog fox dog fox");
  assert.equal(ann.reload().open(bob.save()).list, "dog* - fox cat cat dog fox dog fox");
});

test("a decision on a group and one on a photo in it conflict, on one card", () => {
  const ann = () => new Person("Ann").goTo("copies").press("1"), bob = () => new Person("Bob").goTo("all", 5).press("d");
  const anns = "cat dog fox - - dog fox dog fox", bobs = "cat dog fox cat cat - fox dog fox";
  for (const [one, other, mine, theirs] of [[ann, bob, anns, bobs], [bob, ann, bobs, anns]]) {
    const person = one().open(other().save());
    assert.deepEqual([person.list, person.disputes], [mine, [[5, 4, 3]]]);
    assert.equal(person.goTo("all", 4).press("dk").list, mine);
    for (const [key, list] of [["m", mine], ["o", theirs], ["1", anns]]) {
      assert.deepEqual([person.goTo("disputes").press(key).list, person.disputes], [list, []]);
      person.press("u");
    }
  }
  assert.deepEqual(ann().open(new Person("Bob").goTo("all", 4).press("k").save()).disputes, [[5, 4, 3]]);
  assert.deepEqual(ann().open(new Person("Bob").goTo("all", 5).press("k").save()).disputes, []);
});

test("two people who each drop another copy do not lose both", () => {
  const ann = new Person("Ann").goTo("all", 6).press("d").open(new Person("Bob").goTo("all", 8).press("d").save());
  assert.deepEqual([ann.list, ann.disputes], ["cat dog fox cat cat dog - dog fox", [[8, 6]]]);
  const both = new Person("Bob").goTo("all", 6).press("d").goTo("all", 8).press("d");
  assert.equal(ann.press("u").open(both.save()).list, "cat dog fox cat cat dog - dog -");
});

test("merges by way of a third class do not join two that I keep apart", () => {
  const data = pageData({ lookAlikes: [[0, 1], [1, 2], [0, 2]] });
  const ann = new Person("Ann", data).goTo("classes").press("k").open(new Person("Bob", data).goTo("classes", 1).press("22").save());
  assert.deepEqual([ann.list, ann.disputes], ["cat fox fox cat cat fox fox fox fox", ["cat,fox"]]);
});

test("a late decision on a photo that the refit dropped is a disagreement, and can bring it back", () => {
  const ann = refit(new Person("Ann").press("d").goTo("leaks").press("a"));
  ann.open(new Person("Bob").press("a").goTo("all", 8).press("d").save());
  assert.deepEqual([ann.disputes.length, rowOf(ann, "0.png"), rowOf(ann, "8.png")], [2, "-", "fox"]);
  ann.press("oo");
  assert.deepEqual(["0.png", "6.png", "8.png"].map((path) => rowOf(ann, path)), ["dog*", "fox", "-"]);
});

test("decisions on photos that the page never had are named", () => {
  const data = pageData({ paths: ["0.png", "other.png", ...pageData().paths.slice(2)] }), { actions } = JSON.parse(new Person("Bob").press("aa").save());
  const ann = new Person("Ann", data);
  assert.deepEqual(ann.review.unplaced(ann.desk.open("a file", actions, "Ann")), ["1.png"]);
});

test("after a refit, every decision can still be taken back", () => {
  const ann = refit(new Person("Ann").press("ad").goTo("classes", 1).press("2"));
  assert.equal(ann.desk.undoable, undefined);
  assert.equal(ann.goTo("classes", 0).press("k").list, "dog* fox cat cat dog fox dog fox -");
  goToPath(ann, "0.png").press("r");
  goToPath(ann, "1.png").press("r");
  assert.equal(JSON.parse(ann.save()).photos.map(({ label, verified }) => label + "*".repeat(verified)).join(" "), GIVEN);
  assert.equal(new Person("Bob", pageData({ verified: [4] })).goTo("all", 4).press("r").list, GIVEN);
});

test("after a refit, a label given in bulk is asked about only if it is doubted", () => {
  const ann = refit(new Person("Ann").tick().press("a").goTo("all").tick(3).press("k"), ["1.png", "3.png"]);
  assert.deepEqual(ann.review.outcomes.slice(0, 4).map(({ state }) => state), ["change", "open", "change", "open"]);
  assert.equal(ann.press("k").list, "dog fox* cat cat cat dog fox dog fox");
});

test("taking back a merge after a refit restores a label that was given in bulk and is doubted", () => {
  for (const label of ["cat", "fox"]) {
    const ann = refit(new Person("Ann").goTo("all").tick(3).press("l", label).goTo("classes", +(label === "fox")).press(label === "fox" ? "1" : "2"), ["3.png"]);
    assert.deepEqual([rowOf(ann, "3.png"), ann.review.outcomes[3].state], ["dog", "open"]);
    assert.deepEqual([rowOf(ann.goTo("classes", 0).press("k"), "3.png"), ann.disputes], [label, []]);
  }
});

test("photos that were kept in different groups are asked about when a refit groups them", () => {
  const ann = new Person("Ann").goTo("copies").press("1").goTo("leaks").press("a");
  const later = new Person("Ann", refitted(ann.save(), { ...ann.review.data, groups: [[5, 8]] }));
  assert.equal(stateOf(later.review, later.goTo("leaks").desk.items[0]), "open");
});

test("files and stored decisions of earlier pages give the lists that they gave there", () => {
  for (const name of ["pets", "pets-merged"]) {
    const text = readFileSync(new URL(`../fixtures/review_v1/${name}.review.json`, import.meta.url), "utf8"), file = JSON.parse(text);
    const rows = (person) => JSON.parse(person.save()).photos.map(({ given, ...row }) => row);
    for (const person of [new Person("Cy").open(text), new Person("Cy", pageData(), file.actions)]) {
      assert.deepEqual([rows(person), person.disputes], [file.photos, []]);
    }
  }
});

test("an exported folder takes its own files of earlier pages, and none of the set that it came from", () => {
  const ann = new Person("Ann", pageData({ exported: "digest" })), text = new Person("Bob").press("d").save();
  assert.throws(() => ann.open(text), /not those of this page/);
  const earlier = (name) => JSON.stringify({ ...JSON.parse(text), name, exported: undefined });
  assert.throws(() => ann.open(earlier("originals")), /not those of this page/);
  assert.equal(rowOf(ann.open(earlier("pets")), "0.png"), "-");
});

test("a label that was accepted in bulk and then verified in a spreadsheet stays verified", () => {
  const ann = new Person("Ann").tick().press("a").reload(pageData({ id: "table", given: [1, 2, 0, 0, 0, 1, 2, 1, 2], suspects: [], verified: [0] }));
  assert.equal(ann.list, "dog* fox cat cat cat dog fox dog fox");
  assert.equal(refit(ann).list, ann.list);
});

test("a label that the data had verified is verified again when a late undo brings it back", () => {
  for (const [keys, decided] of [["l", "dog*"], ["k", "cat*"], ["r", "cat"], ["d", "-"]]) {
    const bob = new Person("Bob", pageData({ verified: [4] })).goTo("all", 4).press(keys, "dog");
    const ann = refit(refit(new Person("Ann", bob.review.data).open(bob.save())));
    assert.equal(rowOf(ann, "4.png"), decided);
    assert.equal(rowOf(ann.open(bob.press("u").save()), "4.png"), "cat*");
  }
});

test("keeping the test photos that a settled leak left does not bring the leak back", () => {
  const ann = refit(new Person("Ann", pageData({ splits: "tttttttee", groups: [[6, 7, 8]] })).goTo("leaks").press("a"));
  assert.equal(ann.goTo("copies").choice("k").text, "Keep the rest");
  for (const key of "kak") assert.equal(rowOf(ann.goTo("copies", 0).press(key), "6.png"), "-");
});
