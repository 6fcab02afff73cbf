// Joins keys and buttons to the actions, and keeps up with other tabs.

import { actions } from "./actions.js";
import { $, request, toast } from "./parts.js";
import { choosePair, go, grid, state, zoom } from "./views.js";

const KEYS = { n: ["name", "move"], a: ["approve", "keep"], m: ["move"], g: ["merge"], s: ["split"], x: ["junk"], z: ["undo"], u: ["update"], "?": ["help"] };
const VIEW_KEYS = { 1: "group", 2: "questions", 3: "flagged", 4: "pairs", 5: "junk" };

// One after the other, so that a quick second key acts on what the first has left.
let queue = Promise.resolve();
let waiting = 0;
function inTurn(work) {
  waiting++;
  queue = queue.then(work).catch((error) => toast(error.message, true)).finally(() => waiting--);
}

const isOffered = (action) => document.querySelector(`[data-action=${action}]:not([hidden], :disabled)`);

function neighbour(step) {
  const { groups } = state.overview;
  const place = groups.findIndex(({ name }) => name === state.group) + (state.view === "group" ? step : 0);
  return groups[place] && go("group", groups[place].name);
}

function move(step, extend) {
  if (state.view === "pairs") return choosePair(state.pair + Math.sign(step));
  grid.moveTo(grid.cursor + step, extend);
  if ($("zoom").open) zoom(grid.photos[grid.cursor]);
}

function workOf({ key, shiftKey }) {
  const page = grid.columns * Math.max(1, Math.floor($("photos").clientHeight / grid.side));
  const steps = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: grid.columns, ArrowUp: -grid.columns, PageDown: page, PageUp: -page, End: 1e9, Home: -1e9 };
  const letter = key.toLowerCase();
  if (key in steps) return () => move(steps[key], shiftKey);
  if (key === " ") return () => grid.toggle();
  if (key === "Enter") return () => ($("zoom").open ? $("zoom").close() : zoom(grid.photos[grid.cursor]));
  if (key in VIEW_KEYS) return () => ($("zoom").close(), go(VIEW_KEYS[key]));
  if (letter === "j" || letter === "k") return () => ($("zoom").close(), neighbour(letter === "j" ? 1 : -1));
  if (letter in KEYS) return () => ($("zoom").close(), actions[KEYS[letter].find(isOffered)]?.());
}

document.addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]:not(#zoom)") || event.altKey) return;
  if ((event.ctrlKey || event.metaKey) && event.key !== "z") return;
  if (event.key === "Escape") return $("zoom").open || grid.deselect();
  if (["Enter", " "].includes(event.key) && event.target.matches("button")) return;
  const work = workOf(event);
  if (!work) return;
  event.preventDefault();
  inTurn(work);
});

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail) button?.blur(); // so that Space and Enter go back to the photos
  if (button?.dataset.action) inTurn(actions[button.dataset.action]);
  if (button?.dataset.view) inTurn(() => go(button.dataset.view));
  event.target.closest("#zoom, #help")?.close();
});
$("busy").addEventListener("cancel", (event) => event.preventDefault());

setInterval(async () => {
  if (waiting || document.hidden) return;
  const status = await request("status").catch(() => null);
  if (status && !status.step && !waiting && status.version !== state.overview?.version) inTurn(go);
}, 2000);

inTurn(go);
