import { ignoreDoubleClicks } from "./clicks.js";
import { connectControls } from "./controls.js";
import { Desk } from "./desk.js";
import { $ } from "./dom.js";
import { connectFiles } from "./files.js";
import { shared } from "./formats.js";
import { drawOverview } from "./overview.js";
import { Pictures } from "./pictures.js";
import { Review } from "./review.js";
import { Saving } from "./saving.js";
import { Screen } from "./screen.js";

const data = JSON.parse($("data").textContent ?? "");
const review = new Review({ ...data, actions: shared(data.actions) });
const saving = new Saving(review);
// No key works before the earlier decisions are back, or it would seem to disagree with them.
await saving.start(() => screen.draw());

const desk = new Desk(review, (entries) => saving.keep(entries));
const pictures = new Pictures(review.data, saving.settings);
const screen = new Screen(desk, pictures);
drawOverview(review, connectControls(desk, screen, pictures));
connectFiles(desk, screen, saving);
ignoreDoubleClicks();
screen.draw();
screen.reveal();
