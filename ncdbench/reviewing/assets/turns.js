// Work is done one piece after the other, so that a quick second key acts on what the first has left.

const waiting = [];
let isWorking = false;
let recover = () => {};

export const isIdle = () => !isWorking;
export const onFailure = (handler) => (recover = handler);

// `key` is the key press that asked for the work, if one did.
export async function inTurn(work, key) {
  waiting.push({ work, key });
  if (isWorking) return;
  document.body.ariaBusy = isWorking = true;
  while (waiting.length) {
    try {
      await waiting.shift().work();
    } catch (error) {
      await recover(error);
      dropWaiting(); // it was meant for a screen that never came
    }
  }
  document.body.ariaBusy = isWorking = false;
}

export const dropWaiting = () => waiting.splice(0);

// Keys pressed while a field was on its way are its text, not commands. Returns the key that ended the text, if any.
export function typeAhead(input) {
  while (waiting[0]?.key) {
    const press = waiting.shift().key;
    if (["Enter", "Escape"].includes(press.key)) return press;
    if (press.key === "Backspace") input.value = input.selectionStart < input.selectionEnd ? "" : input.value.slice(0, -1);
    else if ([...press.key].length === 1 && !press.isShortcut) input.setRangeText(press.key, input.selectionStart, input.selectionEnd, "end");
    input.dispatchEvent(new Event("input"));
    if (press.key.startsWith("Arrow")) input.dispatchEvent(new KeyboardEvent("keydown", { key: press.key }));
  }
}
