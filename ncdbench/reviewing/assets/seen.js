// A new photo counts as seen once it has been in sight for a moment. It keeps its mark until the user moves on.

import { grid } from "./grid.js";
import { listing } from "./listing.js";
import { $ } from "./parts.js";
import { request } from "./server.js";
import { viewer } from "./viewer.js";

const MOMENT = 700; // milliseconds
const seen = new Set();
let before = [];

function newInSight() {
  if (document.hidden || document.querySelector("dialog[open]:not(#viewer)")) return [];
  if (viewer.isOpen) return viewer.photo?.new ? [viewer.photo.photo] : [];
  if ($("photos").hidden) return [];
  return [...listing.known].filter(([place, photo]) => photo.new && grid.isInSight(place)).map(([, { photo }]) => photo);
}

setInterval(() => {
  const now = newInSight();
  for (const photo of now) if (before.includes(photo)) seen.add(photo);
  before = now;
}, MOMENT);

export async function markSeen() {
  const photos = [...seen];
  seen.clear();
  before = [];
  if (photos.length) await request("do/mark-seen", { photos });
}
