// Which command is offered where. The buttons, the keys and the help all come from this one table.

import { listing } from "./listing.js";
import { $, button, command, element } from "./parts.js";
import { state } from "./state.js";
import { viewer } from "./viewer.js";
import { VIEWS } from "./views.js";

const SORTED = ["group", "all", "new", "flagged"];
const GRIDS = [...SORTED, "junk"];
const CARDS = ["questions", "audit"];

const shown = () => (viewer.isOpen ? viewer.photo : listing.current);
const hasSelection = () => !viewer.isOpen && listing.selected.size > 0;
const isJunk = () => (viewer.isOpen ? shown()?.name === "junk" : state.place.view === "junk");
const hasPhoto = () => Boolean(shown());
const hasGroup = () => Boolean(state.place.group);
const hasPair = () => state.screen.pairs.length > 0;
const isSorted = () => hasPhoto() && !isJunk();
const approveLabel = () => (hasSelection() ? "Approve" : listing.cursor ? `Approve the first ${(listing.cursor + 1).toLocaleString()}` : "Approve up to here");

// `in` lists views, and "viewer" for a photo at full size; without it a command is offered everywhere.
// `bar` is where its button goes, `if` says whether it can be done, and `only` whether the button is there at all.
const COMMANDS = [
  { does: "name", keys: ["n"], in: ["group"], if: hasGroup, bar: "tools", label: "Name", help: "Name or rename the whole cluster" },
  { does: "takeSuggested", keys: ["t"], in: ["group"], if: () => state.screen.suggested?.length, help: "Take the first suggested name" },
  { does: "merge", keys: ["g"], in: ["group"], if: () => state.groups.length > 1, bar: "tools", label: "Merge", help: "Merge the cluster into another" },
  { does: "split", keys: ["s"], in: ["group"], if: hasGroup, bar: "tools", label: "Split", help: "Split the cluster in two" },

  // The buttons stand at the right, so one that comes and goes must be the first, or the others would move.
  { does: "dismiss", keys: ["d"], in: [...SORTED, "viewer"], if: hasPhoto, only: () => shown()?.flag, bar: "actions", label: "Dismiss flag", help: "Dismiss a flag, or call a pair different" },
  { does: "approveUpToHere", keys: ["a"], in: ["group"], if: hasPhoto, bar: "actions", label: approveLabel, main: true, help: "Approve the photos up to the cursor, or the selection" },
  { does: "approve", keys: ["a"], in: ["all", "new", "flagged", "viewer"], if: isSorted, bar: "actions", label: "Approve", main: true },
  { does: "putBack", keys: ["b"], in: ["junk", "viewer"], if: hasPhoto, only: isJunk, bar: "actions", label: "Put back", main: true },
  { does: "move", keys: ["m"], in: [...GRIDS, "viewer"], if: hasPhoto, bar: "actions", label: "Move", help: "Move to another class, or to a new one" },
  { does: "move", keys: ["n"], in: ["all", "new", "flagged", "junk"], if: hasPhoto },
  { does: "reject", keys: ["r"], in: [...SORTED, "viewer"], if: isSorted, bar: "actions", label: "Not this class", help: "Not of this class: send it to the next best" },
  { does: "junk", keys: ["x"], in: [...SORTED, "viewer"], if: isSorted, bar: "actions", label: "Junk", help: "Mark as junk" },
  { does: "findLike", keys: ["l"], in: [...SORTED, "viewer"], if: isSorted, bar: "actions", label: "Like this", help: "Search for photos like this one" },
  { does: "takeBack", keys: ["b"], in: [...SORTED, "viewer"], if: () => hasSelection() || shown()?.checked, only: () => !isJunk(), bar: "actions", label: "Uncheck", help: "Take an approval back, or put junk back" },

  { does: "answerYes", keys: ["a"], in: CARDS, if: hasPhoto, bar: "actions", label: "Yes", main: true },
  { does: "answerOther", keys: ["m", "n"], in: CARDS, if: hasPhoto, bar: "actions", label: "Name its class" },
  { does: "answerWrong", keys: ["r"], in: ["audit"], if: hasPhoto, bar: "actions", label: "No, and I cannot name it" },
  { does: "answerJunk", keys: ["x"], in: CARDS, if: hasPhoto, bar: "actions", label: "Junk" },
  { does: "skip", keys: ["p"], in: ["questions"], if: hasPhoto, bar: "actions", label: "Skip", help: "Skip a question for good" },
  { does: "same", keys: ["g"], in: ["pairs"], if: hasPair, bar: "actions", label: "The same: merge", main: true },
  { does: "different", keys: ["d"], in: ["pairs"], if: hasPair, bar: "actions", label: "Different" },

  { does: "undo", keys: ["z", "Ctrl+z"], if: () => state.screen.undo, bar: "history", label: "Undo", help: "Undo this tab's last step", title: () => state.screen.undo },
  { does: "redo", keys: ["y", "Shift+z", "Ctrl+y", "Ctrl+Shift+z"], if: () => state.screen.redo, bar: "history", label: "Redo", help: "Redo it", title: () => state.screen.redo },
  { does: "update", keys: ["u"], bar: "finish", label: "Update", help: "Update: sort again, around what you have decided" },
  { does: "export", keys: ["e"], bar: "finish", label: "Export", main: true, help: "Export the collection" },
  { does: "help", keys: ["?"], bar: "history", label: "Keys" },

  { does: "close", keys: ["Enter", "Escape"], in: ["viewer", ...CARDS], only: () => viewer.isOpen },
  { does: "enlarge", keys: ["Enter"], in: [...GRIDS, ...CARDS], if: hasPhoto, help: "Full size, where keys act on the photo shown" },
  { does: "toggle", keys: ["Space"], in: GRIDS, if: hasPhoto, help: "Select the photo; so does a click on its corner" },
  { does: "selectAll", keys: ["Ctrl+a"], in: GRIDS, if: hasPhoto, help: "Select all" },
  { does: "selectNone", keys: ["Escape"], in: GRIDS, help: "Select none" },
  { does: "toggleStacks", keys: ["v"], in: ["group"], help: "Show bursts as stacks, or each frame" },
  { does: "findPhoto", keys: ["/"], help: "Find a photo" },
  { does: "findWords", keys: ["w"], help: "Search by words, or drop a picture on the page" },
  { does: "findClass", keys: ["c"], help: "Find a class" },
  { does: "filter", keys: ["f"], in: GRIDS, help: "Filter by time, place, camera or a column" },
];

// A question is still a question at full size.
const context = () => (viewer.isOpen && !CARDS.includes(state.place.view) ? "viewer" : state.place.view);
const offeredIn = (where) => COMMANDS.filter((one) => (!one.in || one.in.includes(where)) && (!one.only || one.only()));
const isPossible = (one) => !one.if || Boolean(one.if());
const keyName = (key) => key.replace(/\b[a-z]$/, (letter) => letter.toUpperCase());
const valueOf = (given) => (typeof given === "function" ? given() : given);

// The command of a key here, if there is one. `leaves` says that it is not one for a photo at full size.
export function commandOf(key) {
  const among = (where) => offeredIn(where).find((one) => one.keys.includes(key));
  const own = among(context());
  const found = own ?? (COMMANDS.some((one) => one.in?.includes("viewer") && one.keys.includes(key)) ? null : among(state.place.view));
  return found && isPossible(found) ? { does: found.does, leaves: !own || !(found.in || found.bar === "history") } : null;
}

// A click waits its turn, and by then its button may be gone.
export function isStillOffered(does) {
  return !COMMANDS.some((one) => one.does === does && one.bar) || offeredIn(context()).some((one) => one.does === does && isPossible(one));
}

// A button is made once, so that it is not replaced between press and release.
const buttons = new Map(COMMANDS.filter(({ bar }) => bar).map((one) => [one, button(element("span", {}), () => command(one.does), { key: keyName(one.keys[0]), className: one.main ? "primary" : "" })]));
for (const [{ bar }, made] of buttons) $(bar).append(made);

export function drawCommands() {
  const [here, beneath] = [offeredIn(context()), offeredIn(state.place.view)];
  for (const [one, made] of buttons) {
    made.hidden = !(one.bar === "actions" ? here : beneath).includes(one);
    if (made.hidden) continue;
    Object.assign(made, { disabled: !isPossible(one), title: valueOf(one.title) || one.help || "" });
    made.firstChild.textContent = valueOf(one.label);
  }
  const [bar, floor] = viewer.isOpen ? [$("viewer-bar"), $("viewer")] : [$("bar"), document.body];
  if ($("actions").parentNode !== bar) bar.append($("actions"));
  if ($("toast").parentNode !== floor) floor.append($("toast"));
  drawStanding();
}

function drawStanding() {
  const { pane } = VIEWS[state.place.view];
  const [place, total] = pane === "pair" ? [state.pair, state.screen.pairs.length] : [listing.cursor, listing.total];
  const selected = listing.selected.size;
  $("bar").hidden = !total;
  $("standing").textContent = selected ? `${selected.toLocaleString()} selected` : `${(place + 1).toLocaleString()} of ${total.toLocaleString()}`;
  $("steps").hidden = pane === "photos";
  $("select-all").hidden = pane !== "photos" || selected === total;
  $("select-none").hidden = !selected;
}

export function drawHelp() {
  const views = Object.values(VIEWS).sort((a, b) => a.key - b.key);
  const lines = [
    ["J K", "The next and the previous cluster"],
    ["Arrows", "Move the cursor; with Shift, select"],
    ...COMMANDS.filter(({ help }) => help).map(({ keys, help }) => [keyName(keys[0]), help]),
    [`1–${views.length}`, views.map(({ title }) => title).join(", ")],
  ];
  return element("dl", {}, ...lines.map(([keys, help]) => element("div", {}, element("dt", {}, element("kbd", {}, keys)), element("dd", {}, help))));
}
