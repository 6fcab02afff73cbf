// The commands that decide nothing: going to a place, moving the cursor, selecting and finding.

import { drawHelp } from "./commands.js";
import { dialog, labelled, paragraphs, whileBusy } from "./dialogs.js";
import { fieldFor, knownColumns } from "./filters.js";
import { grid } from "./grid.js";
import { listing } from "./listing.js";
import { $ } from "./parts.js";
import { drawCursor, show } from "./screen.js";
import { searches } from "./searching.js";
import { markSeen } from "./seen.js";
import { sidebar } from "./sidebar.js";
import { state } from "./state.js";
import { typeAhead } from "./turns.js";
import { viewer } from "./viewer.js";
import { VIEWS } from "./views.js";

function focus(input) {
  input.focus();
  input.select();
  const last = typeAhead(input);
  if (last) input.dispatchEvent(new KeyboardEvent("keydown", { key: last.key, bubbles: true }));
}

export const moving = {
  refresh: () => show(),

  // A search ends with its view, and "new" with its class. Other filters go along.
  async go(change, photo) {
    const before = state.place;
    const leaves = (change.view ?? before.view) !== before.view || (change.group ?? before.group) !== before.group;
    viewer.close();
    if (leaves) await markSeen();
    await show({ ...(leaves && { text: "", sought: null, show: before.show === "new" ? "all" : before.show }), ...change }, { photo });
    if (state.place.view === before.view) return;
    history.replaceState(before, "");
    history.pushState(state.place, "");
  },

  neighbour(step) {
    const group = sidebar.neighbour(state.place.group, state.place.view === "group" ? step : 0);
    return group && moving.go({ view: "group", group });
  },

  // `by` is "photo", "row", "page" or "all".
  async step(direction, by = "photo", extend = false) {
    const isGrid = VIEWS[state.place.view].pane === "photos" && !viewer.isOpen;
    const steps = direction * (by === "all" ? Infinity : isGrid ? { photo: 1, row: grid.columns, page: grid.page }[by] : 1);
    if (viewer.isOpen && viewer.others) viewer.step(steps);
    else if (state.place.view === "pairs") state.pair += steps;
    else await listing.moveTo(listing.cursor + steps, extend && isGrid);
    grid.reveal();
    await drawCursor();
  },

  // With a selection, a plain click adds to it, so that no slip of the hand loses it.
  async point(photo, { extend = false, toggles = false } = {}) {
    const place = listing.placeOf(photo);
    if (place === undefined) return;
    await listing.moveTo(place, extend);
    if (!extend && (toggles || listing.selected.size)) listing.toggle(photo);
    await drawCursor();
  },

  async enlarge(photo = listing.current.photo, others = null) {
    if (!others) await listing.moveTo(listing.placeOf(photo) ?? listing.cursor);
    viewer.open(photo, others ?? (listing.current.under ? await listing.withFrames([photo]) : null));
    await drawCursor();
  },

  async close() {
    viewer.close();
    await drawCursor();
  },

  async toggle() {
    listing.toggle(listing.current.photo);
    await drawCursor();
  },

  async selectAll() {
    listing.selected = new Set(await listing.numbers(0, listing.total));
    await drawCursor();
  },

  async selectNone() {
    listing.selected.clear();
    await drawCursor();
  },

  toggleStacks: () => show({ stacks: !state.place.stacks }, { stay: true }),

  findClass: () => focus($("find-class")),

  async findPhoto() {
    if (VIEWS[state.place.view].pane !== "photos") await moving.go({ view: "all" });
    focus($("find-photo"));
  },

  async findWords() {
    if (VIEWS[state.place.view].pane !== "photos") await moving.go({ view: "all" });
    focus($("find-words"));
  },

  // `by` is "words", "photo" or "picture".
  search: async (by, given) => moving.go(await searches[by](given)),
  findLike: () => moving.search("photo"),

  async filter() {
    const fields = (await whileBusy("Reading when, where and how the photos were taken", knownColumns)).map(fieldFor);
    const none = paragraphs("These photos say nothing of their time, place or camera, and came with no table of other columns.");
    const content = fields.length ? fields.map(({ column, inputs }) => labelled(column, ...inputs)) : none;
    if (!(await dialog({ title: "Show only photos with", content, field: fields[0]?.inputs[0] }))) return;
    await moving.go({ where: Object.fromEntries(fields.map(({ column, read }) => [column, read()]).filter(([, value]) => value !== null)) });
  },

  help: () => dialog({ title: "Keys", content: [drawHelp(), ...paragraphs(`Every decision is saved at once, and the labels are in ${state.screen.labels}`)], cancel: null, className: "help" }),
};
