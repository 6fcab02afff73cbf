// What every part of the page needs: elements, words for numbers, and the tab's own memory.

export const $ = (id) => document.getElementById(id);
export const counted = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;
export const percent = (fraction) => `${(100 * fraction).toFixed(0)}%`;
export const clamp = (number, low, high) => Math.max(low, Math.min(number, high));

// Strings among the children become text, never markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, ...children);
  return made;
}

export const fill = (node, ...children) => node.replaceChildren(...children.filter(Boolean));

export function button(label, onclick, { key, ...properties } = {}) {
  return element("button", { type: "button", onclick, ...properties }, label, key && element("kbd", { ariaHidden: "true" }, key));
}

// Asks for a command by its name. It runs once those before it have ended.
export const command = (name, ...values) => document.dispatchEvent(new CustomEvent("command", { detail: { name, values } }));

export function thumbnail(photo, properties = {}) {
  return element("img", { src: `picture/thumbnail/${photo}`, alt: "", draggable: false, ...properties });
}

// The thumbnail stands in until the whole photo has come, so that no earlier photo is ever in its place.
export function wholePhoto(photo) {
  const small = thumbnail(photo);
  const whole = element("img", { src: `picture/photo/${photo}`, alt: "", draggable: false, onload: () => small.remove() });
  return element("div", { className: "whole" }, small, whole);
}

// Thumbnails that open at full size.
export const gallery = (photos) => photos.map((photo) => thumbnail(photo, { className: "opens", onclick: () => command("enlarge", photo, photos) }));

export function groupSummary({ name, size, checked, named, cover, new: fresh }) {
  const progress = checked === size ? ", all checked" : checked ? `, ${checked.toLocaleString()} checked` : "";
  return [
    thumbnail(cover),
    element("b", { className: named ? "" : "unnamed" }, name),
    element("small", { className: checked === size ? "done" : "" }, counted(size, "photo") + progress),
    fresh > 0 && element("em", { className: "new" }, `${fresh.toLocaleString()} new`),
  ];
}

// Lasts over a reload, and is not shared with other tabs.
const stored = (name) => `${location.pathname} ${name}`;
export const remember = (name, value) => sessionStorage.setItem(stored(name), JSON.stringify(value));
export const recall = (name) => JSON.parse(sessionStorage.getItem(stored(name)));
