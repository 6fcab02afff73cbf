// The photos of one view, with a cursor and a selection. Only the rows in sight are in the document.

import { element, thumbnail } from "./parts.js";

const SIDE = 150;
const SPARE_ROWS = 2;

export class Grid {
  photos = [];
  cursor = 0;
  selected = new Set();
  tiles = new Map();

  constructor(scroller, sheet, open) {
    Object.assign(this, { scroller, sheet, open });
    scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.redraw()).observe(scroller);
  }

  show({ photos, checked, captions }, keepPlace) {
    Object.assign(this, { photos, checked, captions });
    const present = new Set(keepPlace ? photos : []);
    this.selected = new Set([...this.selected].filter((photo) => present.has(photo)));
    this.cursor = this.anchor = keepPlace ? Math.max(0, Math.min(this.cursor, photos.length - 1)) : 0;
    if (!keepPlace) this.scroller.scrollTop = 0;
    this.redraw();
  }

  // The selection, or else the photo under the cursor.
  chosen() {
    return this.selected.size ? [...this.selected] : this.photos.slice(this.cursor, this.cursor + 1);
  }

  moveTo(place, extend) {
    this.cursor = Math.max(0, Math.min(place, this.photos.length - 1));
    if (extend) {
      const [from, to] = [this.anchor, this.cursor].sort((a, b) => a - b);
      this.selected = new Set(this.photos.slice(from, to + 1));
    } else this.anchor = this.cursor;
    const top = Math.floor(this.cursor / this.columns) * this.side;
    const lowest = top + this.side + 20 - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(top, Math.max(this.scroller.scrollTop, lowest));
    this.draw();
  }

  toggle() {
    const photo = this.photos[this.cursor];
    if (photo !== undefined && !this.selected.delete(photo)) this.selected.add(photo);
    this.draw();
  }

  deselect() {
    this.selected.clear();
    this.draw();
  }

  redraw() {
    const width = this.sheet.clientWidth || SIDE;
    this.columns = Math.max(1, Math.round(width / SIDE));
    this.side = width / this.columns;
    this.sheet.style.height = `${Math.ceil(this.photos.length / this.columns) * this.side}px`;
    this.sheet.replaceChildren();
    this.tiles.clear();
    this.draw();
  }

  draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / this.side) - SPARE_ROWS) * this.columns;
    const rows = Math.ceil((scrollTop + clientHeight) / this.side) + SPARE_ROWS;
    const end = Math.min(this.photos.length, rows * this.columns);
    for (const [place, tile] of this.tiles) {
      if (place < first || place >= end) {
        tile.remove();
        this.tiles.delete(place);
      }
    }
    for (let place = first; place < end; place++) {
      if (!this.tiles.has(place)) this.tiles.set(place, this.sheet.appendChild(this.tile(place)));
      this.tiles.get(place).classList.toggle("here", place === this.cursor);
      this.tiles.get(place).setAttribute("aria-selected", this.selected.has(this.photos[place]));
    }
  }

  tile(place) {
    const caption = this.captions?.[place];
    const tile = element(
      "div",
      { className: "tile", role: "option", title: caption ?? "", onclick: (event) => this.clicked(place, event) },
      thumbnail(this.photos[place]),
      element("i", { className: "pick" }),
      this.checked[place] && element("i", { className: "tick", title: "Checked" }, "✓"),
      caption && element("span", {}, caption),
    );
    const [left, top] = [place % this.columns, Math.floor(place / this.columns)].map((step) => `${step * this.side}px`);
    Object.assign(tile.style, { left, top, width: `${this.side}px`, height: `${this.side}px` });
    return tile;
  }

  clicked(place, event) {
    this.moveTo(place, event.shiftKey);
    if (event.shiftKey) return;
    if (event.ctrlKey || event.metaKey || event.target.className === "pick" || this.selected.size) this.toggle();
    else this.open(this.photos[place]);
  }
}
