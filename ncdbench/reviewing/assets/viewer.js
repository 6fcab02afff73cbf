// One photo at full size. While it is open, commands act on this photo, whatever is selected beneath.

import { listing } from "./listing.js";
import { $, button, clamp, command, element, fill, wholePhoto } from "./parts.js";
import { request } from "./server.js";

const NEARBY = 0.01; // degrees: about a kilometre
const dialog = $("viewer");

export const viewer = {
  photo: null, // the description of the one that is shown
  others: null, // the photos to step through, if they are not the listing's
  place: 0,

  get isOpen() {
    return dialog.open;
  },

  open(photo, others = null) {
    Object.assign(this, { others, photo: null, place: others?.indexOf(photo) });
    fill($("viewer-photos"));
    if (!dialog.open) dialog.showModal();
    dialog.focus();
  },

  close: () => dialog.close(),

  step(by) {
    this.place = clamp(this.place + by, 0, this.others.length - 1);
  },

  async draw() {
    if (!dialog.open) return;
    const number = this.others ? this.others[this.place] : listing.current?.photo;
    if (number === undefined) return dialog.close();
    const photo = await request(`photo/${number}`);
    const original = photo.original !== null && (await request(`photo/${photo.original}`));
    if (number !== this.photo?.photo || photo.original !== this.photo.original) {
      fill($("viewer-photos"), figure(photo, original && "Flagged as a copy"), original && figure(original, "Its original"));
    }
    this.photo = photo;
    const [place, total] = this.others ? [this.place, this.others.length] : [listing.cursor, listing.total];
    $("viewer-place").textContent = `${(place + 1).toLocaleString()} of ${total.toLocaleString()}`;
    drawFacts(photo, {});
    // Not waited for, since a slow disk must not hold up the next key.
    request(`photo/${number}/details`).then((details) => this.photo === photo && drawFacts(photo, details), () => {});
  },
};

function figure({ photo, image }, role) {
  return element("figure", {}, wholePhoto(photo), role && element("figcaption", {}, `${role}: ${image}`));
}

function drawFacts({ photo, image, name, checked, new: isNew, flag }, details) {
  const home = name === "junk" ? { view: "junk" } : { view: "group", group: name };
  $("viewer-image").textContent = image;
  fill(
    $("viewer-facts"),
    button(name, () => command("go", home, photo), { className: "plain", title: "Show it among its class" }),
    ...[checked && "checked", isNew && "new", flag, ...Object.entries(details).map(([column, value]) => `${column}: ${value}`)].map((fact) => fact && element("span", {}, fact)),
    nearby(details),
  );
}

function nearby({ latitude, longitude }) {
  if (!Number.isFinite(Number.parseFloat(latitude) + Number.parseFloat(longitude))) return null;
  const around = (degrees) => [-NEARBY, NEARBY].map((step) => Number((Number.parseFloat(degrees) + step).toFixed(5)));
  const where = { latitude: around(latitude), longitude: around(longitude) };
  return button("Photos from this place", () => command("go", { view: "all", where }), { className: "plain" });
}
