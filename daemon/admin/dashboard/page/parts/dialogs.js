// Questions and results that must be read before anything else is done.

import { h } from "../dom.js";
import { button } from "./widgets.js";

// Resolves to the value of the button that was pressed, or to "" for Escape. The first button has
// the focus, and none heeds the second half of a double click that opened the dialog.
function show(title, body, choices) {
  const buttons = choices.map(([label, value, look], place) =>
    button(label, () => dialog.close(value), { look, autofocus: place === 0 }));
  const dialog = h("dialog", { "aria-label": title },
    h("h2", {}, title), h("div.dialog-body", {}, body), h("div.bar.end", {}, buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

export async function confirmLoss(title, body, verb, refusal = "Keep it") {
  return (await show(title, body, [[refusal, ""], [verb, "yes", "danger"]])) === "yes";
}

export function tell(title, ...body) {
  return show(title, body, [["Close", ""]]);
}
