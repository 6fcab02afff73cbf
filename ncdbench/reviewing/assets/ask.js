// Asks for a name, and offers the groups that match what is typed.

import { $, groupRow, markCurrent } from "./parts.js";

const OFFERED = 5;

// Resolves to the name, or to "" if the user cancels.
export function ask(question, groups, start = "") {
  const [dialog, input] = [$("ask"), $("answer")];
  let matches = [];
  let place = -1;

  function offer() {
    const typed = input.value.trim().toLowerCase();
    matches = groups.filter((group) => group.name.toLowerCase().includes(typed)).slice(0, OFFERED);
    place = -1;
    $("choices").replaceChildren(...matches.map((group) => groupRow(group, () => dialog.close(group.name))));
  }

  input.oninput = offer;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !matches.length) return;
    event.preventDefault();
    place = Math.max(0, Math.min(place + step, matches.length - 1));
    input.value = matches[place].name;
    [...$("choices").children].forEach((row, index) => markCurrent(row, index === place));
  };
  input.form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close(input.value.trim());
  };
  $("question").textContent = question;
  input.value = start;
  dialog.returnValue = "";
  offer();
  dialog.showModal();
  input.select();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}
