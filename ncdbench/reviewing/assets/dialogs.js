// Dialogs: one with OK and Cancel around any content, and one that shows that the server is at work.

import { $, button, element, fill } from "./parts.js";
import { dropWaiting, typeAhead } from "./turns.js";

export const paragraphs = (...texts) => texts.filter(Boolean).map((text) => element("p", {}, text));
export const labelled = (label, ...inputs) => element("label", { className: "field" }, element("span", {}, label), element("div", {}, ...inputs));

// Resolves to true after OK, to false after Cancel or Escape, and to the label of one of the `others` after that.
// `field` takes the focus, and the keys that were typed ahead. Without one they are dropped: nobody agrees unseen.
export function dialog({ title, content = [], ok = "OK", cancel = "Cancel", others = [], field, className = "" }) {
  return new Promise((resolve) => {
    const end = (answer) => {
      box.close();
      box.remove();
      resolve(answer);
    };
    const confirm = element("button", { className: "primary" }, ok);
    const buttons = element("footer", {}, ...others.map((label) => button(label, () => end(label))), cancel && button(cancel, () => end(false)), confirm);
    const onsubmit = (event) => {
      event.preventDefault();
      end(true);
    };
    const form = element("form", { onsubmit }, element("h2", {}, title), element("div", { className: "content" }, ...content), buttons);
    const box = document.body.appendChild(element("dialog", { className: `asking ${className}`, ariaLabel: title, oncancel: () => end(false) }, form));
    box.showModal();
    (field ?? confirm).focus();
    if (field?.type !== "text") return dropWaiting();
    field.select();
    const last = typeAhead(field);
    if (last?.key === "Escape") end(false);
    else if (last && field.dispatchEvent(new KeyboardEvent("keydown", { ...last, cancelable: true }))) form.requestSubmit();
  });
}

// Resolves to a whole number above zero, to null if the field may be and was left empty, or to undefined.
export async function askNumber({ label, text, value, required = true, ...options }) {
  const field = element("input", { value: value ?? "", required, inputMode: "numeric", pattern: "\\s*[1-9][0-9]{0,6}\\s*", title: "A whole number, 1 or more" });
  if (await dialog({ ...options, content: [...paragraphs(text), labelled(label, field)], field })) return Number(field.value) || null;
}

// `progress` is asked now and then what the work is doing.
export async function whileBusy(text, work, progress) {
  fill($("step"), text);
  $("busy").showModal();
  dropWaiting();
  const watch = progress && setInterval(async () => fill($("step"), (await progress().catch(() => "")) || text), 400);
  try {
    return await work();
  } finally {
    clearInterval(watch);
    $("busy").close();
  }
}

$("busy").addEventListener("cancel", (event) => event.preventDefault());
