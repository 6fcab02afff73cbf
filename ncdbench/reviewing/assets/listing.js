// The photos of the present view, with a cursor and a selection. The server holds the list; the part in sight is here.

import { clamp } from "./parts.js";
import { request } from "./server.js";

const MOST_KNOWN = 3000;
const LARGEST_WINDOW = 1000;

export const listing = {
  number: null,
  found: 0, // photos
  total: 0, // places, where a stack takes one
  cursor: 0,
  anchor: 0, // where a selection with Shift begins
  selected: new Set(),
  known: new Map(), // descriptions of photos, by their place

  take({ number, found, total, cursor, selected, start, photos }) {
    const known = new Map(photos.map((photo, offset) => [start + offset, photo]));
    Object.assign(this, { number, found, total, cursor, anchor: cursor, selected: new Set(selected), known });
  },

  get current() {
    return this.known.get(this.cursor);
  },

  lacks(start, end) {
    for (let place = Math.max(0, start); place < Math.min(end, this.total); place++) if (!this.known.has(place)) return true;
    return false;
  },

  async load(from, end) {
    const { known, number } = this;
    const start = Math.max(0, from);
    const photos = await request(`listing/${number}/photos?start=${start}&count=${clamp(end - start, 0, LARGEST_WINDOW)}`);
    if (known.size > MOST_KNOWN) for (const place of known.keys()) if (place !== this.cursor) known.delete(place);
    photos.forEach((photo, offset) => known.set(start + offset, photo));
  },

  numbers(start, end) {
    return request(`listing/${this.number}/numbers?start=${start}&count=${end - start}`);
  },

  // These photos, and those that lie under them in stacks.
  async withFrames(photos) {
    return this.found > this.total ? request(`listing/${this.number}/frames`, { photos }) : photos;
  },

  placeOf(photo) {
    for (const [place, known] of this.known) if (known.photo === photo) return place;
  },

  async moveTo(wanted, extend = false) {
    const place = clamp(wanted, 0, this.total - 1);
    if (this.lacks(place, place + 1)) await this.load(place - 60, place + 60);
    this.cursor = place;
    if (extend) this.selected = new Set(await this.numbers(Math.min(this.anchor, place), Math.max(this.anchor, place) + 1));
    else this.anchor = place;
  },

  toggle(photo) {
    if (!this.selected.delete(photo)) this.selected.add(photo);
  },
};
