// What the page tells the user: a passing toast, notices that stay until they are closed, and a lost server.

import { $, button, element, fill } from "./parts.js";

let timer;
export function toast(text, isError = false) {
  Object.assign($("toast"), { textContent: text, hidden: !text, className: isError ? "error" : "" });
  clearTimeout(timer);
  timer = setTimeout(() => ($("toast").hidden = true), 2500 + 50 * text.length);
}

let told = [];
// The server repeats a notice for as long as it holds. It is shown once.
export function notify(notices) {
  const fresh = notices.filter((notice) => !told.includes(notice));
  told = notices;
  if (!fresh.length) return;
  fill($("notice"), element("p", {}, fresh.join("\n")), button("Close", () => ($("notice").hidden = true)));
  $("notice").hidden = false;
}

export function showOutage(text) {
  if (text !== $("outage").textContent) Object.assign($("outage"), { textContent: text, hidden: !text });
}
