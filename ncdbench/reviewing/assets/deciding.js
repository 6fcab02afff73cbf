// The commands that decide something about photos, classes and clusters.

import { askName } from "./ask.js";
import { decide, retrace, send } from "./changes.js";
import { dialog, paragraphs } from "./dialogs.js";
import { listing } from "./listing.js";
import { toast } from "./messages.js";
import { currentPair } from "./pairs.js";
import { counted } from "./parts.js";
import { drawCursor, show } from "./screen.js";
import { request } from "./server.js";
import { sidebar } from "./sidebar.js";
import { state } from "./state.js";
import { viewer } from "./viewer.js";

const asNew = (name) => `New class “${name}”`;

// The photo at full size; or else the selection; or else the photo under the cursor. A tile stands for its whole stack.
async function chosen() {
  if (viewer.isOpen) return [viewer.photo.photo];
  return listing.withFrames(listing.selected.size ? [...listing.selected] : [listing.current.photo]);
}

const onChosen = (action) => async () => decide(action, { photos: await chosen() });

// `first` in their order, then classes, then clusters.
function groupsBy(first, without) {
  const all = [...first.map((name) => state.groupNamed(name)), ...state.groups.filter(({ named }) => named), ...state.groups];
  return [...new Set(all)].filter((group) => group && group.name !== without);
}

// The class that a cluster has become takes its row in the list, so that J leads on to the next one.
async function become(action, body) {
  const done = await send(action, body);
  if (done.name) sidebar.putAfter(done.name, body.group);
  await show({ group: done.name || body.group }, { stay: true });
  toast(done.message);
}

function confirmMerge({ name, size }, other) {
  const photos = counted(size, "photo");
  if (other.name === "junk") {
    return dialog({ title: `Mark all of ${name} as junk?`, content: paragraphs(`Its ${photos} will be left out of the export. No file is deleted.`), ok: "Mark as junk" });
  }
  const text = `${other.name} exists already, with ${counted(other.size, "photo")}. The ${photos} of ${name} would join it.`;
  return dialog({ title: `Merge ${name} into ${other.name}?`, content: paragraphs(text), ok: "Merge" });
}

export const deciding = {
  async name(start) {
    const group = state.groupNamed(state.place.group);
    const groups = groupsBy([state.screen.nearest?.name], group.name).filter(({ named }) => named);
    const title = `A name for all of ${group.name}`;
    const answer = await askName({ title, ok: "OK", groups, start: start ?? (group.named ? group.name : ""), asNew: (name) => `Name it “${name}”` });
    if (answer) await deciding.nameAs(answer.name, () => deciding.name(answer.typed));
  },

  takeSuggested: (name = state.screen.suggested[0]) => deciding.nameAs(name),

  // `otherwise` follows if the name exists, and the user does not want to merge.
  async nameAs(name, otherwise) {
    const group = state.groupNamed(state.place.group);
    const body = { group: group.name, name };
    try {
      await become("name", body);
    } catch (error) {
      if (!error.exists) throw error;
      if (await confirmMerge(group, error.exists)) await become("name", { ...body, merge: true });
      else await otherwise?.();
    }
  },

  async merge() {
    const { group } = state.place;
    const answer = await askName({ title: `Merge ${group} into`, ok: "Merge", groups: groupsBy([state.screen.nearest?.name], group), marksFirst: true });
    if (answer) await become("merge", { group, name: answer.name });
  },

  async split() {
    const done = await send("split", { group: state.place.group });
    sidebar.putAfter(done.name, state.place.group);
    await show();
    toast(done.message);
  },

  same: () => decide("merge", { group: currentPair().names[0], name: currentPair().names[1] }),
  different: () => decide("keep-apart", { group: currentPair().names[0], name: currentPair().names[1] }),

  async approveUpToHere() {
    const photos = listing.selected.size ? chosen() : listing.withFrames(await listing.numbers(0, listing.cursor + 1));
    await decide("approve", { photos: await photos });
  },

  // One photo at a time, the next one follows.
  async approve() {
    const photos = await chosen();
    await decide("approve", { photos });
    if (photos.length > 1 || photos[0] !== listing.current?.photo || (viewer.isOpen && viewer.others)) return;
    await listing.moveTo(listing.cursor + 1);
    await drawCursor();
  },

  async move() {
    const photos = await chosen();
    const own = viewer.isOpen ? viewer.photo.name : state.place.view === "group" && state.place.group;
    const likely = (await request(`photo/${photos[0]}/likely`)).map(({ name }) => name);
    const blank = { name: "", title: "A new cluster, to name later" };
    const answer = await askName({ title: `Move ${counted(photos.length, "photo")} to`, ok: "Move", groups: groupsBy([...likely.filter((name) => name !== own)]), asNew, blank });
    if (answer) await decide("move", { photos, name: answer.name });
  },

  takeBack: onChosen("take-back"),
  reject: onChosen("reject"),
  junk: onChosen("junk"),
  putBack: onChosen("put-back"),
  dismiss: onChosen("dismiss-flags"),
  skip: onChosen("skip"),

  answer: (name, photo = listing.current.photo) => decide(state.place.view === "audit" ? "answer-audit" : "answer", { photo, name }),
  answerYes: () => deciding.answer(listing.current.name),
  answerJunk: () => deciding.answer("junk"),
  answerWrong: () => deciding.answer(""),

  async answerOther() {
    const answer = await askName({ title: "The class of this photo", ok: "OK", groups: groupsBy([]), asNew });
    if (answer) await deciding.answer(answer.name);
  },

  undo: () => retrace("undo"),
  redo: () => retrace("redo"),
};
