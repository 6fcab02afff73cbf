// The listing as a grid of tiles. Only the rows in sight are in the document.

import { listing } from "./listing.js";
import { $, clamp, command, element, fill, thumbnail } from "./parts.js";

const SPARE_ROWS = 1;
const SIDES = [115, 180]; // of a tile, in a small window and in a large one
const [scroller, sheet] = [$("photos"), $("sheet")];
const tiles = new Map(); // by photo, so that a tile keeps its picture when the listing changes
let style = { scale: 1, captions: false };
let [columns, side] = [6, SIDES[0]];
let isLoading = false;

export const grid = {
  get columns() {
    return columns;
  },
  get page() {
    return columns * Math.max(1, Math.floor(scroller.clientHeight / side));
  },
  // In photos, which mean the same in a window of another size.
  get top() {
    return (scroller.scrollTop / side) * columns;
  },

  show(newStyle, top) {
    style = newStyle;
    layOut(top);
  },

  // The places to draw if `top` is the first in sight.
  window(top) {
    const start = Math.max(0, Math.floor(top / columns) - SPARE_ROWS) * columns;
    return { start, count: Math.min(1000, (Math.ceil(innerHeight / side) + 1 + 2 * SPARE_ROWS) * columns) };
  },

  isInSight(place) {
    const middle = (Math.floor(place / columns) + 0.5) * side - scroller.scrollTop;
    return middle > 0 && middle < scroller.clientHeight;
  },

  reveal() {
    const top = Math.floor(listing.cursor / columns) * side;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + side + 12 - scroller.clientHeight));
    draw();
  },

  draw,
};

function layOut(top) {
  const wanted = style.scale * clamp(innerWidth / 8.5, ...SIDES);
  const width = sheet.clientWidth || innerWidth; // if hidden, so that the next view asks for a whole screenful
  columns = Math.max(1, Math.round(width / wanted));
  side = width / columns;
  sheet.style.height = `${Math.ceil(listing.total / columns) * side}px`;
  scroller.scrollTop = (top / columns) * side;
  draw();
}

function draw() {
  const { start, count } = grid.window(grid.top);
  const end = scroller.hidden ? 0 : Math.min(listing.total, start + count);
  const drawn = new Set();
  for (let place = start; place < end; place++) {
    const photo = listing.known.get(place);
    if (photo) drawn.add(drawTile(photo, place));
  }
  for (const [photo, tile] of tiles) {
    if (drawn.has(tile)) continue;
    for (const image of tile.querySelectorAll("img")) image.removeAttribute("src"); // ends a download in progress
    tile.remove();
    tiles.delete(photo);
  }
  if (listing.lacks(start, end) && !isLoading) loadAndDraw(start, end);
}

async function loadAndDraw(start, end) {
  isLoading = true;
  try {
    await listing.load(start - grid.page, end + grid.page);
    requestAnimationFrame(draw);
  } catch (error) {
    if (error.status === 410) command("refresh");
  } finally {
    isLoading = false;
  }
}

function drawTile(photo, place) {
  if (!tiles.has(photo.photo)) tiles.set(photo.photo, sheet.appendChild(newTile(photo.photo)));
  const tile = tiles.get(photo.photo);
  const shows = JSON.stringify([photo, style]);
  if (tile.shows !== shows) mark(Object.assign(tile, { shows }), photo);
  tile.classList.toggle("here", place === listing.cursor);
  Object.assign(tile, { ariaSelected: listing.selected.has(photo.photo), ariaPosInSet: place + 1, ariaSetSize: listing.total });
  const [left, top] = [place % columns, Math.floor(place / columns)].map((step) => `${step * side}px`);
  Object.assign(tile.style, { left, top, width: `${side}px`, height: `${side}px` });
  if (place === listing.cursor) scroller.setAttribute("aria-activedescendant", tile.id);
  return tile;
}

function newTile(photo) {
  return element(
    "div",
    { className: "tile", id: `photo-${photo}`, role: "option", onclick: (event) => clicked(photo, event) },
    thumbnail(photo),
    element("div", { className: "marks" }),
    element("i", { className: "pick", title: "Select" }),
    element("i", { className: "enlarge", title: "Full size" }, "⤢"),
  );
}

function mark(tile, { image, name, checked, new: isNew, flag, original, under, least_alike: leastAlike }) {
  const isCopy = style.originals && original !== null;
  const caption = [flag, style.captions && name].filter(Boolean).join(" · ");
  tile.title = image;
  tile.classList.toggle("copy", Boolean(isCopy));
  tile.classList.toggle("stack", under > 0);
  fill(
    tile.querySelector(".marks"),
    isCopy && element("figure", { className: "original" }, thumbnail(original), element("figcaption", {}, "original")),
    leastAlike !== null && element("figure", { className: "least-alike", title: "The photo of this stack that differs most" }, thumbnail(leastAlike)),
    checked && name !== "junk" && element("i", { className: "tick", title: "Checked" }, "✓"),
    under > 0 && element("b", { className: "frames", title: "A burst, or copies. Click to see each." }, `×${under + 1}`),
    isNew && element("em", { className: "new" }, "new"),
    caption && element("span", { className: flag ? "flag" : "" }, caption),
  );
}

let firstClick;
// The second click of a double click counts only on the tile that had the first.
addEventListener("click", (event) => event.detail === 1 && (firstClick = event.target.closest(".tile")), true);

function clicked(photo, { detail, target, currentTarget, shiftKey, ctrlKey, metaKey }) {
  const toggles = ctrlKey || metaKey || target.matches(".pick");
  if (detail > 1 && (firstClick !== currentTarget || toggles || shiftKey)) return;
  if (detail > 1 || target.matches(".enlarge, .frames")) command("enlarge", photo);
  else command("point", photo, { extend: shiftKey, toggles });
}

scroller.addEventListener("scroll", draw);
new ResizeObserver(() => scroller.hidden || layOut(grid.top)).observe(scroller);
