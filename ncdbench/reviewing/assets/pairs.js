// Two clusters side by side, to be called the same or different.

import { $, button, clamp, command, counted, element, fill, gallery } from "./parts.js";
import { state } from "./state.js";

export const currentPair = () => state.screen.pairs?.[state.pair];

export function drawPair() {
  state.pair = clamp(state.pair, 0, state.screen.pairs.length - 1);
  const { names = [], photos } = currentPair() ?? {};
  fill($("pair"), ...names.map((name, side) => half(name, photos[side])));
}

function half(name, photos) {
  const open = button(name, () => command("go", { view: "group", group: name }), { className: "plain", title: "Show all of it" });
  const size = element("small", {}, counted(state.groupNamed(name)?.size ?? photos.length, "photo"));
  return element("section", {}, element("h3", {}, open, size), element("div", {}, ...gallery(photos)));
}
