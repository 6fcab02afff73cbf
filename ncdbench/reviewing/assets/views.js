// What is on the page: the list of clusters, and one view of the photos.

import { Grid } from "./grid.js";
import { $, counted, element, groupRow, markCurrent, request, thumbnail, toast } from "./parts.js";

const VIEWS = {
  questions: ["Questions", "One label here sorts many photos. Label them, then update.", "Nothing is left to ask."],
  flagged: ["Flagged", "Blank frames, strays, copies and doubtful labels.", "No photo is flagged."],
  pairs: ["Pairs", "Clusters that may be one, the most alike first.", "No pair is in doubt."],
  junk: ["Junk", "Left out of the clustering and the export.", "No photo is marked as junk."],
};

export const state = { view: "group", group: null, overview: null, content: null, pair: 0 };
export const grid = new Grid($("photos"), $("sheet"), zoom);
export const currentGroup = () => state.overview.groups.find((group) => group.name === state.group);

let turn = 0;

export async function show(view = state.view, group = state.group) {
  const mine = ++turn;
  const overview = await request("overview");
  if (!overview.groups.some(({ name }) => name === group)) group = overview.groups[0]?.name ?? "";
  const name = view === "junk" ? "junk" : group;
  const content = await request(["group", "junk"].includes(view) ? `group?name=${encodeURIComponent(name)}` : view);
  if (mine !== turn) return; // a later request has overtaken this one
  const isSamePlace = view === state.view && group === state.group;
  const hasChanged = overview.version !== state.overview?.version;
  Object.assign(state, { view, group, overview, content, pair: isSamePlace ? state.pair : 0 });
  drawSidebar(hasChanged);
  drawHeader();
  drawBeside(view === "group" && content.nearest);
  $("photos").hidden = view === "pairs";
  $("pairs").hidden = view !== "pairs";
  Object.assign($("empty"), { hidden: (content.pairs ?? content.photos).length > 0, textContent: VIEWS[view]?.[2] ?? "" });
  const captions = content.names?.map((name, place) => (content.notes ? `${content.notes[place]} · ${name}` : `${name}?`));
  grid.show({ photos: [], checked: [], ...content, captions }, isSamePlace);
  if (view === "pairs") drawPairs();
}

export const go = (view, group) => show(view, group).catch((error) => toast(error.message, true));

function drawSidebar(hasChanged) {
  const { title, total, named, checked, groups, undo, labels } = state.overview;
  document.title = `${title}: review`;
  $("collection").textContent = title;
  $("counter").textContent = `${named.toLocaleString()} named and ${checked.toLocaleString()} checked of ${total.toLocaleString()}`;
  $("named-bar").style.width = `${(100 * named) / total}%`;
  $("checked-bar").style.width = `${(100 * checked) / total}%`;
  $("saved").textContent = `Every change is saved to ${labels}`;
  document.querySelector("[data-action=undo]").disabled = !undo;
  if (hasChanged) $("groups").replaceChildren(...groups.map((group) => groupRow(group, () => go("group", group.name))));
  [...$("groups").children].forEach((row, place) => markCurrent(row, state.view === "group" && groups[place].name === state.group));
  $("groups").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  for (const button of $("views").children) markCurrent(button, button.dataset.view === state.view);
}

function drawHeader() {
  const [title, subtitle] = VIEWS[state.view] ?? [state.group, `${counted(state.content.photos.length, "photo")}, from typical to doubtful`];
  $("title").textContent = title;
  $("subtitle").textContent = subtitle;
  for (const button of $("tools").children) button.hidden = !button.dataset.in.split(" ").includes(state.view);
}

const zoomable = (photo) => thumbnail(photo, { onclick: () => zoom(photo) });

function drawBeside(nearest) {
  $("beside").hidden = !nearest;
  if (!nearest) return;
  Object.assign($("beside-name"), { textContent: nearest.name, onclick: () => go("group", nearest.name) });
  $("beside-photos").replaceChildren(...nearest.photos.map(zoomable));
}

function drawPairs() {
  const cards = state.content.pairs.map(({ names, photos }, place) =>
    element(
      "section",
      { className: "pair", onclick: () => choosePair(place) },
      ...names.map((name) => element("b", {}, name)),
      ...photos.map((some) => element("div", {}, ...some.map(zoomable))),
    ),
  );
  $("pairs").replaceChildren(...cards);
  choosePair(state.pair);
}

export function choosePair(place) {
  const cards = [...$("pairs").children];
  state.pair = Math.max(0, Math.min(place, cards.length - 1));
  cards.forEach((card, index) => card.classList.toggle("here", index === state.pair));
  cards[state.pair]?.scrollIntoView({ block: "nearest" });
}

export async function zoom(photo) {
  if (photo === undefined) return;
  $("zoom-photo").src = `picture/photo/${photo}`;
  if (!$("zoom").open) $("zoom").showModal();
  const { image, name } = await request(`about/${photo}`);
  $("zoom-caption").textContent = `${image} · ${name}`;
}
