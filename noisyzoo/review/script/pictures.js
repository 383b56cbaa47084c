// A photo on the screen: its embedded thumbnail, its original from disk, or the words that neither is there.
import { $, $dialog, element } from "./dom.js";

export class Pictures {
  #data;
  #settings;

  /** @param {PageData} data @param {Settings} settings */
  constructor(data, settings) {
    this.#data = data;
    this.#settings = settings;
  }

  /**
   * @param {Photo} photo
   * @param {{sharp?: boolean, onMissing?: () => void}} options `sharp` prefers the original to the thumbnail
   */
  draw(photo, { sharp = false, onMissing } = {}) {
    const thumbnail = this.#data.thumbnails[photo], alt = this.#data.paths[photo];
    const frame = element("span", { className: "picture" });
    const original = element("img", { alt, decoding: "async", loading: thumbnail ? "eager" : "lazy" });
    frame.append(thumbnail ? element("img", { alt, src: `data:image/jpeg;base64,${thumbnail}` }) : original);
    if (thumbnail && !sharp) return frame;

    const addresses = this.#addresses(photo);
    const tryNext = () => {
      const address = addresses.shift();
      if (address) return void (original.src = address);
      if (!thumbnail) frame.replaceChildren(element("span", { className: "missing" }, "Original not available"));
      onMissing?.();
    };
    original.onerror = tryNext;
    if (thumbnail) original.onload = () => original.decode().then(() => frame.replaceChildren(original), tryNext);
    tryNext();
    return frame;
  }

  /** Opens one of these photos at full size. The arrows lead to the others. @param {Photo[]} photos @param {number} at */
  enlarge(photos, at) {
    const dialog = $dialog("viewer"), photo = photos[at], { paths, root } = this.#data;
    const caption = element("span", {}, paths[photo]);
    const why = root === null ? "The photos of a Python data set have no files."
      : `The original is not in ${this.#settings.folder || root}, or this browser cannot show its format. Help can set another folder.`;
    $("viewer-caption").replaceChildren(caption);
    $("viewer-photo").replaceChildren(this.draw(photo, { sharp: true, onMissing: () => caption.append(element("small", {}, why)) }));
    $("viewer-photo").classList.remove("actual");
    $("viewer-photo").onclick = $("viewer-zoom").onclick = () => $("viewer-photo").classList.toggle("actual");
    dialog.onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key], zoomed = $("viewer-photo").classList.contains("actual");
      if (step && !zoomed) this.enlarge(photos, (at + step + photos.length) % photos.length);
      else if (event.key.toLowerCase() === "f" && !event.repeat) dialog.close();
      event.stopPropagation();
    };
    if (!dialog.open) dialog.showModal();
  }

  /** @param {Photo} photo */
  #addresses(photo) {
    const path = this.#data.paths[photo], { folder } = this.#settings;
    if (this.#data.root === null) return [];
    if (/^(\/|[a-z]:\/)/i.test(path)) return [fileAddress(path)];
    return [...(folder ? [fileAddress(folder)] : []), ...this.#data.folders].map((base) => `${base}/${escaped(path)}`);
  }
}

/** @param {string} path */
const escaped = (path) => encodeURI(path).replace(/[?#]/g, encodeURIComponent);
/** @param {string} path */
const fileAddress = (path) => `file:///${escaped(path.replaceAll("\\", "/").replace(/^\/|\/$/g, ""))}`;
