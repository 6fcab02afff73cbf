// One photo and the classes that it may be of: a question, or a photo of the audit.

import { listing } from "./listing.js";
import { $, command, element, fill, thumbnail, wholePhoto } from "./parts.js";
import { request } from "./server.js";
import { state } from "./state.js";

const IN_STRIP = 24;

export async function drawCard() {
  if (!listing.current) return;
  const { photo, image, name } = listing.current;
  const start = listing.cursor - (listing.cursor % IN_STRIP);
  const [likely] = await Promise.all([request(`photo/${photo}/likely`), listing.lacks(start, start + IN_STRIP) && listing.load(start, start + IN_STRIP)]);
  const isNamed = state.groupNamed(name)?.named;
  fill($("card-photo"), Object.assign(wholePhoto(photo), { title: image, onclick: () => command("enlarge", photo) }));
  $("card-question").textContent = isNamed ? `Is this ${name}?` : `Does this belong in ${name}?`;
  fill($("card-answers"), ...likely.map((group) => answer(photo, group, group.name === name)));
  const coming = Array.from({ length: IN_STRIP }, (_, offset) => listing.known.get(start + offset)?.photo).filter((other) => other !== undefined);
  fill($("card-strip"), ...coming.map((other) => thumbnail(other, { ariaCurrent: other === photo, onclick: () => command("point", other) })));
}

function answer(photo, { name, photos }, isOwn) {
  return element(
    "button",
    { className: `answer${isOwn ? " own" : ""}`, title: name, onclick: () => command("answer", name, photo) },
    element("span", {}, isOwn ? "Yes, " : "No, ", element("b", {}, name)),
    element("div", {}, ...photos.map((example) => thumbnail(example))),
  );
}
