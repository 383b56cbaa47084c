// The browser's copy of the decisions. IndexedDB says when a write has reached the disk, which localStorage never does.
// Each action is a record of its own, so two tabs cannot overwrite each other.
import { samePhotoSet } from "./formats.js";

/** @typedef {Identity & {id: number, settings: Settings}} StoredSet */

export class Store {
  #database;
  #set;

  /** @param {IDBDatabase} database @param {StoredSet} set */
  constructor(database, set) {
    this.#database = database;
    this.#set = set;
    this.settings = set.settings;
  }

  /** Finds the records of this photo set, whichever fit wrote the page. @param {Identity} identity */
  static async open({ name, classes, sample, exported }) {
    const opening = indexedDB.open("noisyzoo-reviews", 1);
    opening.onupgradeneeded = () => {
      opening.result.createObjectStore("sets", { keyPath: "id", autoIncrement: true });
      opening.result.createObjectStore("actions").createIndex("set", "set");
    };
    const database = await answer(opening);
    const sets = database.transaction("sets", "readwrite").objectStore("sets");
    const known = (await answer(sets.getAll())).find((set) => samePhotoSet(set, { name, classes, sample, exported }));
    const set = { settings: { person: "", folder: "" }, ...known, name, classes, sample, exported };
    return new Store(database, { ...set, id: await answer(sets.put(set)) });
  }

  /** @returns {Promise<Action[]>} oldest first. Of what earlier pages kept, one's own decisions come before those of others. */
  async read() {
    const records = await answer(this.#database.transaction("actions").objectStore("actions").index("set").getAll(this.#set.id));
    /** @param {Action} action */
    const order = ({ local, by, time }) => `${local ? 2 : by ? 1 : 0} ${time}`;
    return records.map(({ action }) => action).sort((a, b) => (order(a) < order(b) ? -1 : 1));
  }

  /** @param {Action[]} actions */
  write(actions) {
    const set = this.#set.id;
    return this.#change("actions", (store) => actions.forEach((action) => store.put({ set, action }, [set, action.id])));
  }

  /** @param {Settings} settings */
  writeSettings(settings) {
    return this.#change("sets", (store) => store.put({ ...this.#set, settings }));
  }

  forget() {
    return this.#change("actions", (store) => store.delete(IDBKeyRange.bound([this.#set.id], [this.#set.id, []])));
  }

  /** @param {string} name @param {(store: IDBObjectStore) => void} change @returns {Promise<unknown>} */
  #change(name, change) {
    return new Promise((resolve, reject) => {
      const transaction = this.#database.transaction(name, "readwrite", { durability: "strict" });
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
      change(transaction.objectStore(name));
      transaction.commit(); // at once, so that it does not wait for a page that may be closing
    });
  }
}

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function answer(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
