// Asks for a class or cluster by name. Enter takes the row that is marked.

import { dialog, paragraphs } from "./dialogs.js";
import { clamp, element, fill, groupSummary } from "./parts.js";

const [OFFERED, BEFORE_NEW] = [30, 4];
const folded = (text) => text.normalize("NFC").trim().replace(/\s+/g, " ").toLowerCase();

// Resolves to { name, typed }, or to null if the user cancels. `groups` are offered in their order.
// `asNew` words the row for a name that is none of theirs; without it there is no such row.
// `blank` is a row { name, title } for when nothing is typed.
export async function askName({ title, ok, groups, start = "", asNew, blank, marksFirst = false }) {
  const input = element("input", { id: "answer", value: start, autocomplete: "off", maxLength: 200, spellcheck: false, role: "combobox" });
  const list = element("div", { id: "choices", role: "listbox" });
  Object.assign(input, { ariaLabel: title, ariaExpanded: true, placeholder: asNew ? "Type a name" : "Type to find it" }).setAttribute("aria-controls", list.id);
  let [rows, marked] = [[], -1];

  function offer() {
    const typed = folded(input.value);
    const holding = groups.filter(({ name }) => folded(name).includes(typed));
    const same = holding.filter(({ name }) => folded(name) === typed).sort((a, b) => (b.name === input.value) - (a.name === input.value));
    const beginning = holding.filter(({ name }) => folded(name).startsWith(typed));
    const fresh = asNew && typed && !same.length ? [{ name: input.value.trim(), title: asNew(input.value.trim()) }] : [];
    // "ant" is the beginning of "antelope", but is not meant as the end of "elephant".
    const best = input.value === start && fresh.length ? [] : [...same, ...beginning.slice(0, BEFORE_NEW)];
    rows = [...new Set([...best, ...fresh, !typed && blank, ...beginning, ...holding])].filter(Boolean).slice(0, OFFERED);
    fill(list, ...rows.map(drawRow), !rows.length && typed && element("p", {}, "No class or cluster has that name."));
    mark(typed || marksFirst ? 0 : -1);
  }

  function drawRow(row, place) {
    const onclick = () => {
      mark(place);
      input.form.requestSubmit();
    };
    const content = row.title ? [element("i", {}, "+"), element("b", {}, row.title)] : groupSummary(row);
    return element("div", { className: "row", id: `choice-${place}`, role: "option", onclick }, ...content);
  }

  function mark(place) {
    marked = rows[place] ? place : -1;
    [...list.children].forEach((row, index) => (row.ariaSelected = index === marked));
    list.children[marked]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", `choice-${marked}`);
    input.setCustomValidity(marked < 0 ? "Type a name, or choose one." : "");
  }

  input.oninput = offer;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const fresh = rows.findIndex((row) => row.title);
    if (event.key === "Enter" && event.shiftKey && fresh >= 0) mark(fresh);
    if (!step) return;
    event.preventDefault();
    mark(clamp(marked + step, 0, rows.length - 1));
  };
  offer();
  const help = paragraphs(`Enter takes the marked row${asNew ? ", and Shift+Enter what you typed" : ""}.`);
  const isChosen = await dialog({ title, ok, content: [input, list, ...help], field: input, className: "naming" });
  return isChosen ? { name: rows[marked].name, typed: input.value } : null;
}
