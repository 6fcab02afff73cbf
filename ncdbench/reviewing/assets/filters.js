// Finding, filtering and sorting the photos. The columns are a manifest's own, and what the cameras wrote down.

import { listing } from "./listing.js";
import { $, button, command, element, fill } from "./parts.js";
import { request } from "./server.js";
import { state, UNFILTERED } from "./state.js";

const PAUSE = 200; // milliseconds without typing before a search
const [finder, shown, order] = [$("find-photo"), $("show"), $("order")];
let columns; // fetched when first wanted, since the server reads every photo for them
let timer;

const takesShow = () => ["group", "all"].includes(state.place.view);

export function isFiltered() {
  const { text, show, where, sought } = state.place;
  return Boolean(text || sought || (show !== "all" && takesShow()) || Object.keys(where).length);
}

export function drawFilters(isOffered) {
  const { place } = state;
  $("filters").hidden = !isOffered;
  if (document.activeElement !== finder) finder.value = place.text;
  offerOrder(place.order);
  Object.assign(shown, { value: place.show, hidden: !takesShow() });
  order.value = place.order;
  $("stacks").hidden = place.view !== "group" || (place.stacks && listing.found === listing.total);
  $("stacks").textContent = place.stacks ? "Unstack bursts" : "Stack bursts";
  const without = (column) => Object.fromEntries(Object.entries(place.where).filter(([other]) => other !== column));
  const chips = Object.entries(place.where).map(([column, value]) =>
    button(`${column}: ${inWords(value)} ✕`, () => command("go", { where: without(column) }), { className: "chip", title: "Remove this filter" }),
  );
  fill($("chips"), ...chips, isFiltered() && button("Clear", () => command("go", UNFILTERED), { className: "plain" }));
}

function inWords(value) {
  if (!Array.isArray(value)) return value;
  const [low, high] = value;
  return low === null ? `up to ${high}` : high === null ? `from ${low}` : `${low} to ${high}`;
}

function offerOrder(column) {
  if (![...order.options].some(({ value }) => value === column)) order.add(new Option(`By ${column}`, column));
}

export async function knownColumns() {
  columns ??= await request("filters");
  for (const { column } of columns) offerOrder(column);
  return columns;
}

// The inputs for one column, and a function that reads them. It gives null if they filter nothing.
export function fieldFor({ column, kind, values, low, high }) {
  const now = Object.hasOwn(state.place.where, column) ? state.place.where[column] : undefined;
  if (kind === "choice" || kind === "text") {
    const options = kind === "choice" && [new Option("Any", ""), ...values.map((value) => new Option(value, value))];
    const input = options ? element("select", { ariaLabel: column }, ...options) : element("input", { ariaLabel: column, placeholder: "Any" });
    input.value = now ?? "";
    return { column, inputs: [input], read: () => input.value || null };
  }
  const type = kind === "time" ? "date" : "number";
  const inputs = ["from", "to"].map((end, side) =>
    element("input", { type, step: "any", ariaLabel: `${column} ${end}`, placeholder: [low, high][side] ?? "", value: now?.[side] ?? "" }),
  );
  const ends = () => inputs.map(({ value }) => (value === "" ? null : type === "date" ? value : Number(value)));
  const span = kind === "time" && element("small", {}, `The photos run from ${low?.slice(0, 10)} to ${high?.slice(0, 10)}.`);
  return { column, inputs: [inputs[0], "to", inputs[1], span], read: () => (ends().some((end) => end !== null) ? ends() : null) };
}

// A file's name is sought among all photos, since nobody knows which cluster it went to.
function search() {
  clearTimeout(timer);
  const text = finder.value.trim();
  if (text !== state.place.text) command("go", { text, view: state.place.view === "group" ? "all" : state.place.view });
}

finder.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, PAUSE);
});
finder.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") finder.value = "";
  if (key === "Escape" || key === "Enter") search();
});
shown.addEventListener("change", () => command("go", { show: shown.value }));
order.addEventListener("change", () => command("go", { order: order.value }));
order.addEventListener("focus", () => knownColumns().catch(() => {})); // without them, the usual orders remain
