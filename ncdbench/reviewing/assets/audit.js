// The audit's result, and the way to start one. Its photos are judged on the card.

import { listing } from "./listing.js";
import { $, button, command, element, fill, percent } from "./parts.js";
import { state } from "./state.js";

const INTRODUCTION =
  "The audit draws photos at random from those that the model put in your classes, and you say whether each name is right. " +
  "From your answers it estimates how many of them all are right. Do it last, once the classes have their names.";

export function drawAudit(isShown) {
  $("audit").hidden = !isShown || listing.total > 0;
  if (!isShown) return;
  const { audit } = state.screen;
  if (listing.total) return audit && fill($("subtitle"), `So far ${percent(audit.accuracy)} right (${interval(audit)}). Judge every photo that was drawn.`);
  fill(
    $("audit"),
    audit && element("p", { className: "figure" }, element("b", {}, percent(audit.accuracy)), ` right, with a 95% interval of ${interval(audit)}`),
    ...(audit?.summary ?? [INTRODUCTION]).map((sentence) => element("p", {}, sentence)),
    button(audit ? "Draw more photos…" : "Start an audit…", () => command("startAudit"), { className: "primary" }),
    audit?.classes.length > 0 && byClass(audit.classes),
  );
}

const interval = ({ low, high }) => `${percent(low)} to ${percent(high)}`;
const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));

function byClass(classes) {
  const rows = classes.map((one) => row("td", one.name, percent(one.accuracy), interval(one), String(one.answers)));
  return element("table", {}, row("th", "Class", "Right", "95% interval", "Answers"), ...rows);
}
