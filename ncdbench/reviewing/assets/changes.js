// Sends a decision to the server and shows what came of it. Undo and Redo also return to where it was made.

import { listing } from "./listing.js";
import { toast } from "./messages.js";
import { show } from "./screen.js";
import { request } from "./server.js";
import { state } from "./state.js";

// Only places, each with its step's words. The steps themselves are the server's, and last over a reload.
const trail = { undo: [], redo: [] };
const here = () => ({ place: state.place, photo: listing.current?.photo });

export async function send(action, body = {}) {
  const before = here();
  const done = await request(`do/${action}`, { seen: state.seen, ...body });
  trail.undo.push({ ...before, message: done.message });
  return done;
}

export async function decide(action, body) {
  const done = await send(action, body);
  listing.selected.clear();
  await show();
  toast(done.message);
  return done;
}

export async function retrace(direction) {
  const step = trail[direction].findLastIndex(({ message }) => message.startsWith(state.screen[direction]));
  const done = await request(`do/${direction}`, { seen: state.seen });
  const [{ place, photo, message } = {}] = step < 0 ? [] : trail[direction].splice(step);
  if (place) trail[direction === "undo" ? "redo" : "undo"].push({ ...here(), message });
  await show(place, { photo });
  toast(done.message);
}
