// Joins keys and clicks to the commands, and keeps up with other tabs.

import { commandOf, isStillOffered } from "./commands.js";
import { deciding } from "./deciding.js";
import { finishing } from "./finishing.js";
import { notify, toast } from "./messages.js";
import { moving } from "./moving.js";
import { command } from "./parts.js";
import { show } from "./screen.js";
import { Outage, request } from "./server.js";
import { state, UNFILTERED } from "./state.js";
import { inTurn, isIdle, onFailure } from "./turns.js";
import { viewer } from "./viewer.js";
import { VIEWS } from "./views.js";

const POLL = 2000; // milliseconds
const COMMANDS = { ...moving, ...deciding, ...finishing };
const STEPS = {
  ArrowRight: [1, "photo"],
  ArrowLeft: [-1, "photo"],
  ArrowDown: [1, "row"],
  ArrowUp: [-1, "row"],
  PageDown: [1, "page"],
  PageUp: [-1, "page"],
  End: [1, "all"],
  Home: [-1, "all"],
};
const SHORTCUTS = ["a", "y", "z"]; // with Ctrl; the others are the browser's
const isAsking = () => document.querySelector("dialog[open]:not(#viewer)");

// What a key means is settled when its turn comes, by the screen as it is then.
function pressed({ key, shiftKey, isShortcut, repeat }) {
  const letter = key.length === 1 ? key.toLowerCase() : key;
  const view = Object.keys(VIEWS).find((name) => VIEWS[name].key === key);
  if (key in STEPS) return moving.step(...STEPS[key], shiftKey);
  if (letter === "j" || letter === "k") return moving.neighbour(letter === "j" ? 1 : -1);
  if (repeat) return; // a key that is held down decides once
  if (view) return moving.go({ view });
  const found = commandOf(`${isShortcut ? "Ctrl+" : ""}${shiftKey && letter === "z" ? "Shift+" : ""}${key === " " ? "Space" : letter}`);
  if (found?.leaves) viewer.close();
  return found && COMMANDS[found.does]();
}

document.addEventListener("keydown", (event) => {
  const { key, shiftKey, repeat, target } = event;
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.altKey;
  if (isAsking()) return repeat && key === "Enter" && event.preventDefault();
  if (!target.isConnected || (event.altKey && key in STEPS)) return;
  if (target.matches("input, select")) return ["Enter", "Escape"].includes(key) && target.blur();
  if (isShortcut && !SHORTCUTS.includes(key.toLowerCase())) return;
  if (["Enter", " "].includes(key) && target.matches("button")) return;
  if ([...key].length > 1 && !(key in STEPS) && !["Enter", "Escape", "Backspace"].includes(key)) return;
  event.preventDefault();
  const press = { key, shiftKey, isShortcut, repeat };
  if (!repeat || isIdle()) inTurn(() => state.screen && pressed(press), press);
});

document.addEventListener("command", ({ detail: { name, values } }) => inTurn(() => state.screen && isStillOffered(name) && COMMANDS[name](...values)));

// The second click of a double click would fall on whatever the first has brought up.
function firstClickOnly(event) {
  if (event.detail < 2 || event.target.closest(".tile, input, p, h2, [data-command=step]")) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("mousedown", firstClickOnly, true);
addEventListener("click", firstClickOnly, true);

// So that Space and Enter go back to the photos, also after a dialog.
document.addEventListener("click", ({ target, detail }) => detail && !isAsking() && target.closest("button")?.blur(), true);
document.addEventListener("click", ({ target }) => {
  const { command: name, value } = target.closest("[data-command]")?.dataset ?? {};
  if (name) command(name, ...(value ? [Number(value)] : []));
});
document.addEventListener("change", ({ target }) => target.matches("select") && !target.closest("dialog") && target.blur());

addEventListener("popstate", ({ state: place }) => place && inTurn(() => (viewer.close(), show(place))));

onFailure(async (error) => {
  if (error instanceof Outage) return viewer.close();
  if (!error.status) console.error(error);
  // A refusal may be due to newer work, which the user should see. A filter that is refused must not bar the page.
  await show().catch(() => show({ ...UNFILTERED, view: "group", order: "typical" })).catch(() => {});
  toast(error.message, true);
});

setInterval(async () => {
  const isFree = () => isIdle() && !viewer.isOpen && !document.hidden;
  const { seen } = state;
  if (!state.screen || !isFree()) return;
  const status = await request(`status?seen=${seen}`).catch(() => null);
  if (!status || !isFree() || seen !== state.seen) return;
  if (status.version === seen) notify(status.notices);
  else inTurn(show);
}, POLL);

inTurn(show);
