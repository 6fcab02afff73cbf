// What every part of the page needs: elements, requests and messages.

export const $ = (id) => document.getElementById(id);
export const counted = (number, word) => `${number.toLocaleString()} ${word}${number === 1 ? "" : "s"}`;

// Strings among the children become text, never markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function thumbnail(photo, properties = {}) {
  return element("img", { loading: "lazy", src: `picture/thumbnail/${photo}`, alt: "", draggable: false, ...properties });
}

export function groupRow(group, onclick) {
  const isDone = group.checked === group.size;
  const checked = isDone ? ", all checked" : group.checked ? `, ${group.checked.toLocaleString()} checked` : "";
  return element(
    "button",
    { type: "button", title: group.name, className: `row${group.named ? "" : " unnamed"}${isDone ? " done" : ""}`, onclick },
    thumbnail(group.cover),
    element("b", {}, group.name),
    element("small", {}, counted(group.size, "photo") + checked),
  );
}

export function markCurrent(node, isCurrent) {
  if (isCurrent) node.setAttribute("aria-current", "true");
  else node.removeAttribute("aria-current");
}

export async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server has stopped. Everything before this is saved; start ncdbench review again.");
  });
  if (response.ok) return response.json();
  throw new Error(response.status === 409 ? (await response.json()).error : `The server answered ${response.status}.`);
}

let toastTimer;
export function toast(text, isError = false) {
  Object.assign($("toast"), { textContent: text, hidden: false, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 2000 + 50 * text.length);
}
