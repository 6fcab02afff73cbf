// What the user can do. The server has saved each change by the time it answers.

import { ask } from "./ask.js";
import { $, counted, request, toast } from "./parts.js";
import { currentGroup, grid, show, state } from "./views.js";

const send = async (action, body = {}) => (await request(action, body)).answer;
const otherGroups = () => state.overview.groups.filter(({ name }) => state.view !== "group" || name !== state.group);

async function label(photos, name, verb) {
  if (!photos.length || !name) return;
  const spelt = await send("label", { photos, name });
  grid.deselect();
  await show();
  toast(`${counted(photos.length, "photo")} ${verb} ${spelt}`);
}

async function rename(group, name) {
  if (!name) return false;
  const spelt = await send("name", { group, name });
  state.group = spelt === "junk" ? state.group : spelt;
  await show();
  return true;
}

export const actions = {
  async name() {
    const { name, named } = currentGroup();
    return rename(name, await ask(`A name for ${name}`, otherGroups().filter((group) => group.named), named ? name : ""));
  },

  async approve() {
    const photos = grid.selected.size ? grid.chosen() : grid.photos.slice(0, grid.cursor + 1);
    if (currentGroup().named || (await actions.name())) await label(photos, state.group, "checked as");
  },

  async keep() {
    const nameOf = new Map(grid.photos.map((photo, place) => [photo, state.content.names[place]]));
    const chosen = Map.groupBy(grid.chosen(), (photo) => nameOf.get(photo));
    if (state.overview.groups.some(({ name, named }) => !named && chosen.has(name))) return actions.move();
    for (const [name, photos] of chosen) await label(photos, name, "checked as");
  },

  async move() {
    const photos = grid.chosen();
    if (photos.length) await label(photos, await ask(`The class of ${counted(photos.length, "photo")}`, otherGroups()), "labelled");
  },

  async merge() {
    const pair = state.content.pairs?.[state.pair];
    if (state.view === "pairs" && !pair) return;
    const others = otherGroups();
    const [group, name] = pair?.names ?? [state.group, await ask(`Merge ${state.group} into`, others, state.content.nearest?.name)];
    if (name && !others.some((other) => other.name.toLowerCase() === name.toLowerCase())) throw new Error(`No cluster is named ${name}.`);
    if (await rename(group, name)) toast(`${group} merged into ${name}`);
  },

  async split() {
    const part = await send("split", { group: state.group });
    await show();
    toast(`The other part is ${part}`);
  },

  junk: () => label(grid.chosen(), "junk", "marked as"),

  async undo() {
    await send("undo");
    await show();
    toast("Undone");
  },

  async update() {
    $("step").textContent = "Starting";
    $("busy").showModal();
    const watch = setInterval(async () => ($("step").textContent = (await request("status")).step || "Saving"), 400);
    try {
      const changes = await send("update");
      await show();
      toast(changes.join("\n"));
    } finally {
      clearInterval(watch);
      $("busy").close();
    }
  },

  help: () => $("help").showModal(),
};
