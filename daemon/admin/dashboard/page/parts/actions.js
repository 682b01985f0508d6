// What can be done to a memory. Each says what came of it, as the command reports it.

import { run } from "../api.js";
import { h } from "../dom.js";
import { discardDraft } from "../drafts.js";
import { number } from "../format.js";
import { confirmLoss, tell } from "./dialogs.js";
import { VERDICTS } from "./memories.js";
import { button, notice, section, toast, withCode } from "./widgets.js";

const MOST_PINS = 15;
const MOST_NAMED = 5;
export const ABOUT_PINS = `A session starts with only the newest ${MOST_PINS} pins`;

// Pressing the one that is on takes the mark off. `event` is the number of a trace that gave it.
export function markButtons(view, id, verdict, event = 0) {
  async function mark(picked) {
    const { mark: made, effect } = await run("memory mark", { id, verdict: picked, event });
    toast(`${made ? `Marked ${made.verdict}.` : "The mark is off."} ${effect}`);
    await view.redraw();
  }
  return h("div.segments", { role: "group", "aria-label": "Mark this memory" },
    VERDICTS.map(([one, label]) => button(label, () => mark(one === verdict ? "none" : one), {
      key: `mark ${event} ${id} ${one}`, "aria-pressed": String(one === verdict), "data-verdict": one,
    })));
}

export function pinButton(view, memory) {
  async function pin() {
    const { left_out: leftOut } = await run("memory pin", { id: memory.id });
    await view.redraw();
    if (leftOut.length) await tellOfPinsLeftOut(memory, leftOut);
    else toast("Pinned. It will not fade, be merged or be superseded.");
  }
  async function unpin() {
    await run("memory unpin", { id: memory.id });
    toast("Unpinned.");
    await view.redraw();
  }
  return memory.pinned ? button("Unpin", unpin, { key: "pin" }) : button("Pin", pin, { key: "pin" });
}

async function tellOfPinsLeftOut(memory, ids) {
  const named = await Promise.all(ids.slice(0, MOST_NAMED).map((id) => run("memory show", { id })));
  const title = ids.includes(memory.id) ? "Pinned, but sessions will not start with it" : "Pinned";
  await tell(title,
    h("p", {}, `${ABOUT_PINS}, so not with:`),
    h("ul", {},
      named.map((one) => h("li", {}, one.title)),
      ids.length > named.length && h("li", {}, `and ${ids.length - named.length} more`)));
}

// Resolves to whether it was erased.
export async function forget(id, question) {
  const plan = await run("memory forget", { ids: [id], dry_run: true });
  const pieces = (plan.pieces ?? []).map((one) => h("li", {}, h("span.muted", {}, `${one.store}: `), one.text));
  const preview = [
    h("p", {}, "This cannot be undone. It is erased from:"),
    countsIn(plan),
    pieces.length > 0 && section("pieces", "Show each piece", h("ul", {}, pieces)),
    copiesIn(plan),
  ];
  if (!(await confirmLoss(question, preview, "Erase"))) return false;
  const done = await run("memory forget", { ids: [id] });
  for (const gone of [id, ...done.forgotten]) discardDraft(gone);
  await tell(done.copies.length ? "Forgotten, but copies remain" : "Forgotten",
    h("p", {}, "It was erased from:"),
    countsIn(done),
    done.rules.length > 0 && h("p", {}, `These rules ended with it: ${done.rules.join(", ")}.`),
    copiesIn(done));
  return true;
}

function countsIn({ counts }) {
  return h("ul", {}, Object.entries(counts).map(([store, count]) =>
    h("li", {}, withCode(store), ` (${number(count)})`)));
}

function copiesIn({ copies }) {
  return copies.length > 0 && notice("warn",
    h("strong", {}, "Copies that cannot be erased from here"),
    h("ul", {}, copies.map((copy) => h("li", {}, h("code", {}, copy.where), ": ", withCode(copy.what)))));
}
