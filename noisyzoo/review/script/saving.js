// Keeps every action somewhere that outlives the page, says whether it has, and follows other tabs.
import { $ } from "./dom.js";
import { Store } from "./storage.js";
/** @import { Review } from "./review.js" */

const PATIENCE_MS = 15_000;

/** @returns {Promise<never>} */
const giveUp = () => new Promise((_, reject) => setTimeout(reject, PATIENCE_MS));

export class Saving {
  /** @type {Settings} */
  settings = { person: "", folder: "" };
  /** @type {Store | undefined} */
  #store;
  /** @type {Set<Action>} */
  #notInBrowser = new Set();
  /** @type {Set<Action>} */
  #nowhere = new Set();
  #failed = false;
  #tabs = new BroadcastChannel("noisyzoo-reviews");
  #review;

  /** @param {Review} review */
  constructor(review) {
    this.#review = review;
    addEventListener("beforeunload", (event) => {
      if (this.#nowhere.size) event.preventDefault();
    });
  }

  /** @param {() => void} onNews called when another tab has added decisions */
  async start(onNews) {
    try {
      const store = await Promise.race([Store.open(this.#review.data), giveUp()]);
      this.settings = store.settings;
      this.#review.add(await store.read());
      this.#store = store;
      const catchUp = async () => this.#review.add(await store.read()).length && onNews();
      this.#tabs.onmessage = catchUp;
      addEventListener("focus", catchUp);
    } catch {
      this.#failed = true;
    }
    this.#show();
  }

  /** Also tries again whatever an earlier write failed to keep. @param {Action[]} actions */
  async keep(actions) {
    for (const action of actions) {
      this.#notInBrowser.add(action);
      this.#nowhere.add(action);
    }
    this.#show();
    if (!this.#store) return;
    const written = this.#failed ? [...this.#notInBrowser] : actions;
    try {
      await this.#store.write(written);
      for (const action of written) {
        this.#notInBrowser.delete(action);
        this.#nowhere.delete(action);
      }
      this.#failed &&= this.#notInBrowser.size > 0;
      this.#tabs.postMessage("written");
    } catch {
      this.#failed = true;
    }
    this.#show();
  }

  savedToFile() {
    this.#nowhere.clear();
    this.#show();
  }

  /** @param {Partial<Settings>} settings */
  async set(settings) {
    Object.assign(this.settings, settings);
    await this.#store?.writeSettings(this.settings);
  }

  async forget() {
    await this.#store?.forget();
    this.#nowhere.clear();
    location.reload();
  }

  #show() {
    const [state, text] = !this.#failed ? (this.#nowhere.size ? ["saving", "Saving…"] : ["saved", "Saved in this browser"])
      : this.#nowhere.size ? ["unsaved", "Not saved. Save a review file"]
      : this.#notInBrowser.size ? ["file", "Saved in a file only"]
      : ["unsaved", "This browser cannot keep decisions"];
    Object.assign($("saved"), { textContent: text, role: this.#failed ? "alert" : null }).dataset.saved = state;
  }
}
