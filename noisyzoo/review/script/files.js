// Saving and opening review files, and the settings that go with them.
import { $, $dialog, $input, announce, counted, element, number } from "./dom.js";
import { correctedCsv, readReviewFile, reviewFile } from "./formats.js";
/** @import { Desk } from "./desk.js" */
/** @import { Saving } from "./saving.js" */
/** @import { Screen } from "./screen.js" */

const MAX_BYTES = 500_000_000; // as in data/user/reviews.py

/** @param {Desk} desk @param {Screen} screen @param {Saving} saving */
export function connectFiles(desk, screen, saving) {
  const { review } = desk, { data } = review, { settings } = saving;
  const disputes = desk.views.filter(({ id }) => id === "disputes")[0];

  /** @param {string} name @param {string} text */
  function download(name, text) {
    element("a", { href: URL.createObjectURL(new Blob([text])), download: name }).click();
    $dialog("saver").close();
    const next = data.root === null ? ["Each path is an index into your data set."]
      : ["Train on it with ", element("code", {}, `noisyzoo fit ${name}`)];
    announce(`Downloaded ${name}. `, ...next);
    screen.reveal();
  }

  /** @param {File} file */
  async function merge(file) {
    try {
      if (file.size > MAX_BYTES) throw new Error(`is larger than ${MAX_BYTES / 1e6} MB, which is the limit.`);
      const added = review.add(readReviewFile(await file.text(), data));
      saving.keep(added);
      return `${file.name} added ${counted(added.filter(({ undoes }) => !undoes).length, "decision")}.`;
    } catch (error) {
      return `Not opened: ${file.name} ${/** @type {Error} */ (error).message}`;
    }
  }

  /** @param {File[]} files */
  async function open(files) {
    const messages = [];
    for (const file of files) messages.push(await merge(file));
    const disputed = disputes.items().length;
    if (disputed) desk.show(disputes); else desk.show(desk.view, desk.filter);
    announce(messages.join(" "), disputed ? ` ${counted(disputed, "disagreement")} to settle.` : "");
    screen.draw();
    screen.reveal();
  }

  $("save").onclick = () => {
    const rows = review.rows(), disputed = disputes.items().length;
    $("save-summary").textContent = `${counted(rows.length, "photo")}, of which ${number(rows.filter((row) => row.verified).length)} ` +
      `are verified. ${number(data.paths.length - rows.length)} dropped. Undecided photos keep their labels` +
      (disputed ? `, and so do those in ${counted(disputed, "disagreement")}.` : ".");
    $dialog("saver").showModal();
  };
  $("save-review").onclick = () => {
    // Only characters that need no quotes in a shell.
    const stem = [data.name, settings.person].filter(Boolean).join("-").replace(/[^\p{L}\p{N}_]+/gu, "-").replace(/^-|-$/g, "");
    download(`${stem || "photos"}.review.json`, reviewFile(review, settings));
    saving.savedToFile();
  };
  $("save-csv").onclick = () => download("corrected_labels.csv", correctedCsv(review, settings));

  $("open").onclick = () => $("open-input").click();
  $("open-input").onchange = async () => {
    await open([...($input("open-input").files ?? [])]);
    $input("open-input").value = "";
  };
  // Left to itself, the browser would leave the page to show a dropped file.
  document.ondragover = (event) => event.preventDefault();
  document.ondragstart = (event) => event.preventDefault();
  document.ondrop = (event) => {
    event.preventDefault();
    if (event.dataTransfer?.files.length) open([...event.dataTransfer.files]);
  };

  $("help").onclick = () => $dialog("helper").showModal();
  Object.assign($input("person"), { value: settings.person, oninput: () => saving.set({ person: $input("person").value.trim() }) });
  Object.assign($input("folder"), { value: settings.folder, placeholder: data.root ?? "", disabled: data.root === null });
  $("folder").onchange = () => {
    saving.set({ folder: $input("folder").value.trim().replace(/^"(.*)"$/, "$1") }); // Windows copies paths in quotes
    desk.show(desk.view, desk.filter);
    screen.draw();
  };
  $("forget").onclick = () => confirm(`Forget every decision about ${data.name} that this browser holds?`) && saving.forget();
}
