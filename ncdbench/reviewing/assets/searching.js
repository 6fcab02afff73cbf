// Searching by words, by one of the photos, or by a picture from elsewhere. The results are a list like any other.

import { whileBusy } from "./dialogs.js";
import { listing } from "./listing.js";
import { $, button, command, fill } from "./parts.js";
import { request } from "./server.js";
import { state } from "./state.js";
import { viewer } from "./viewer.js";

const LARGEST_FILE = 5 * 2 ** 20; // bytes. A larger picture is scaled down before it is sent
const WIDTH = 1024;
const [box, chooser] = [$("find-words"), $("choose-picture")];
let isLoaded = false;
let loading;

const load = () => (loading ??= request("search/prepare", {}).then(() => (isLoaded = true)).catch(() => (loading = null)));
const resultsOf = (sought) => ({ view: "all", text: "", sought });

export function aboutSearch({ words, title }) {
  return `${words ? `Best fit for “${words}”` : `Most like ${title}`} first. The last ones may not fit at all.`;
}

export function drawSearch() {
  const { sought } = state.place;
  if (document.activeElement !== box) box.value = sought?.words ?? "";
  $("order").hidden = Boolean(sought);
}

export function drawSuggested(names = []) {
  const shows = JSON.stringify([state.place.group, names]);
  $("suggested").hidden = !names.length;
  if ($("suggested").shows === shows) return;
  $("suggested").shows = shows;
  const offer = (name, place) => button(name, () => command("takeSuggested", name), { key: !place && "T", className: "chip", title: `Name it “${name}”` });
  fill($("suggested"), "Perhaps", ...names.map(offer));
}

// Each resolves to the place that shows its results.
export const searches = {
  async words(words) {
    if (!isLoaded) await whileBusy("Loading the model that reads words", load);
    return resultsOf({ words });
  },

  photo() {
    const { photo, image } = viewer.isOpen ? viewer.photo : listing.current;
    return resultsOf({ photo, title: image });
  },

  picture: (file) =>
    whileBusy("Looking at the picture", async () => {
      const found = await request("search/picture", { key: crypto.randomUUID(), content: await inBase64(file.size > LARGEST_FILE ? await smaller(file) : file) });
      return resultsOf({ ...found, title: file.name });
    }),
};

async function smaller(file) {
  const picture = await createImageBitmap(file, { resizeWidth: WIDTH, resizeQuality: "high" }).catch(() => null);
  if (!picture) throw Object.assign(new Error("This file is too large, and no picture that the browser can scale down. Use ncdbench search."), { status: 413 });
  const canvas = new OffscreenCanvas(picture.width, picture.height);
  canvas.getContext("2d").drawImage(picture, 0, 0);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result.split(",")[1] ?? ""), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });
}

function takeFile(event, files) {
  if (!files.length || document.querySelector("dialog[open]:not(#viewer)")) return;
  event.preventDefault();
  command("search", "picture", files[0]);
}

box.addEventListener("focus", load);
box.addEventListener("keydown", ({ key, isComposing }) => {
  if (isComposing || !["Enter", "Escape"].includes(key)) return;
  const words = key === "Enter" ? box.value.trim() : "";
  box.value = words;
  box.blur(); // now, or a dialog that comes between would hand the focus back to it
  if (words) command("search", "words", words);
  else if (state.place.sought?.words) command("go", { sought: null });
});
box.addEventListener("input", () => !box.value && state.place.sought?.words && command("go", { sought: null }));
$("find-picture").addEventListener("click", () => chooser.click());
chooser.addEventListener("change", (event) => {
  takeFile(event, chooser.files);
  chooser.value = "";
});
addEventListener("paste", (event) => takeFile(event, event.clipboardData.files));
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => takeFile(event, event.dataTransfer.files));
