// Fetches what a place shows and has each part draw it. The spot in each place lasts over actions and reloads.

import { drawAudit } from "./audit.js";
import { drawCard } from "./card.js";
import { drawCommands } from "./commands.js";
import { drawFilters, isFiltered } from "./filters.js";
import { grid } from "./grid.js";
import { listing } from "./listing.js";
import { notify, toast } from "./messages.js";
import { drawPair } from "./pairs.js";
import { $, button, command, counted, element, fill, gallery, recall, remember } from "./parts.js";
import { aboutSearch, drawSearch, drawSuggested } from "./searching.js";
import { request } from "./server.js";
import { sidebar } from "./sidebar.js";
import { state, UNFILTERED } from "./state.js";
import { viewer } from "./viewer.js";
import { VIEWS } from "./views.js";

const SPOTS_KEPT = 200;
const spots = new Map(recall("spots"));
const keyOf = (place) => JSON.stringify({ ...place, group: place.view === "group" && place.group });

function noteSpot() {
  const spot = { listing: listing.number, cursor: listing.cursor, photo: listing.current?.photo, top: grid.top, inSight: grid.isInSight(listing.cursor) };
  spots.delete(keyOf(state.place));
  spots.set(keyOf(state.place), spot);
  return spot;
}

// `photo` takes the cursor. With `stay`, the new place is the old one under another name.
// Within one place the photos keep their order, unless they are to be `sorted` again.
export async function show(change = {}, { photo, stay = false, sorted = false } = {}) {
  const place = { ...state.place, ...change };
  const here = state.screen && noteSpot();
  const isSame = stay || keyOf(place) === keyOf(state.place);
  const spot = (isSame && here) || spots.get(keyOf(place)) || { top: 0 };
  const selected = isSame ? [...listing.selected] : [];
  const wanted = { ...spot, ...grid.window(spot.top), photo: photo ?? spot.photo, selected, steady: isSame && !sorted };
  const otherwise = sidebar.neighbour(place.group, 1) ?? sidebar.neighbour(place.group, -1);
  const screen = await request("screen", { seen: state.seen, place, spot: wanted, otherwise });
  if (screen.gone) viewer.close(); // or the next key would fall on another cluster's photo
  const top = isSame && here ? grid.top : spot.top; // the user may have scrolled meanwhile
  Object.assign(state, { screen, place: { ...place, group: screen.group } });
  listing.take(screen.listing);
  draw(top);
  if (screen.gone) toast(screen.gone);
  notify(screen.notices);
  await listing.moveTo(listing.cursor);
  if ((photo !== undefined || (spot.inSight && top === spot.top)) && !grid.isInSight(listing.cursor)) grid.reveal();
  await drawCursor();
}

// Draws what depends on the cursor or the selection.
export async function drawCursor() {
  const { pane } = VIEWS[state.place.view];
  if (pane === "card") await drawCard();
  if (pane === "pair") drawPair();
  grid.draw();
  await viewer.draw();
  drawCommands();
}

function draw(top) {
  const { screen, place } = state;
  const view = VIEWS[place.view];
  const isEmpty = !(screen.pairs?.length ?? listing.total);
  document.title = `${screen.title}: review`;
  $("collection").textContent = screen.title;
  sidebar.draw(screen, place);
  drawHeading(view);
  drawFilters(view.pane === "photos");
  drawSearch();
  drawSuggested(screen.suggested);
  for (const pane of ["photos", "card", "pair"]) $(pane).hidden = pane !== view.pane || isEmpty;
  drawEmpty(view, isEmpty && place.view !== "audit");
  drawAudit(place.view === "audit");
  drawNearest(screen.nearest);
  $("hint").hidden = place.view !== "group" || (screen.overview.named > 0 && screen.overview.checked > 0) || isEmpty;
  grid.show({ scale: view.scale ?? 1, captions: view.captions, originals: view.originals }, top);
}

function drawHeading({ title, about, pane }) {
  const group = state.place.view === "group" && state.groupNamed(state.place.group);
  const matching = pane === "photos" && isFiltered() && `${listing.found.toLocaleString()} of `;
  Object.assign($("title"), { textContent: group?.name ?? title, className: group && !group.named ? "unnamed" : "" });
  if (state.place.sought) return fill($("subtitle"), aboutSearch(state.place.sought));
  if (!group) return fill($("subtitle"), matching ? `${counted(listing.total, "photo")} found.` : about);
  const showNew = group.new > 0 && button(`${group.new.toLocaleString()} new`, () => command("go", { show: "new" }), { className: "new" });
  fill($("subtitle"), showNew, matching, counted(group.size, "photo"), state.place.order === "typical" && ", from typical to doubtful");
}

function drawEmpty({ empty, pane }, isShown) {
  $("empty").hidden = !isShown;
  if (pane !== "photos" || !isFiltered()) return fill($("empty"), element("p", {}, empty));
  const inJunk = state.place.view === "all" && state.screen.overview.junk > 0;
  fill(
    $("empty"),
    element("p", {}, "No photo here matches."),
    button("Clear the filters", () => command("go", UNFILTERED)),
    inJunk && button("Look in the junk", () => command("go", { view: "junk", text: state.place.text })),
  );
}

function drawNearest(nearest) {
  const shows = JSON.stringify(nearest);
  $("beside").hidden = !nearest;
  if (!nearest || $("beside").shows === shows) return;
  $("beside").shows = shows;
  Object.assign($("beside-name"), { textContent: nearest.name, onclick: () => command("go", { view: "group", group: nearest.name }) });
  fill($("beside-photos"), ...gallery(nearest.photos));
}

addEventListener("pagehide", () => {
  if (state.screen) noteSpot();
  remember("spots", [...spots].slice(-SPOTS_KEPT));
  remember("place", state.place);
  remember("pair", state.pair);
});
