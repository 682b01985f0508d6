// Rules: those in force, the suggestions that wait, and a way to add one.

import * as address from "../address.js";
import { run } from "../api.js";
import { h } from "../dom.js";
import { discardDraft, draftOf, keepDraft } from "../drafts.js";
import { moment } from "../format.js";
import { projectChooser } from "../parts/choosers.js";
import { confirmLoss } from "../parts/dialogs.js";
import { editButton, editor } from "../parts/editor.js";
import { memoryLink } from "../parts/memories.js";
import { button, card, grid, heading, remark, toast } from "../parts/widgets.js";
import { GLOBAL } from "../view.js";

const NEW_RULE = "new rule";

export const rules = { title: "Rules", needs: "memory", draw };

async function draw(view) {
  const found = await view.run("rules", view.memoryScope);
  const rowsOf = (status) =>
    Promise.all(found.filter((one) => one.status === status).map((one) => row(view, one)));
  const [inForce, suggested] = await Promise.all([rowsOf("rule"), rowsOf("suggestion")]);
  const none = view.damage
    ? "None can be shown, since the database was damaged."
    : "No rules here. Tell Claude how it should always or never work, or add one below.";
  return [
    heading("Rules", "Your standing instructions to Claude.", projectChooser(view, { withGlobal: true })),
    grid(
      suggested.length > 0 && card(`Suggestions (${suggested.length})`, "whole",
        remark("These read like rules. Claude is not given one until you accept it."),
        h("ul.rows", {}, suggested)),
      card(`In force (${inForce.length})`, "whole", inForce.length ? h("ul.rows", {}, inForce) : remark(none)),
      card("Add a rule", "whole", adding(view))),
  ];
}

async function row(view, rule) {
  const { id } = rule;
  if (draftOf(id)) return h("li", {}, editor(view, await view.run("memory show", { id })));
  const isSuggestion = rule.status === "suggestion";
  return h("li", {},
    h("div", {},
      h("p.words", { dir: "auto" }, rule.text),
      h("p.facts", {},
        h("span", {}, rule.project === GLOBAL ? "Every project" : view.nameOf(rule.project)),
        rule.author && h("span", {}, `Shared by ${rule.author}`),
        h("span", {}, moment(rule.time)),
        memoryLink(id, "Source and history"))),
    h("div.bar", {},
      isSuggestion && button("Accept", () => accept(view, rule), { look: "primary", key: `accept ${id}` }),
      !rule.author && editButton(view, id),
      button(isSuggestion ? "Turn down" : "Drop", () => drop(view, rule), { look: "wary", key: `drop ${id}` })));
}

async function accept(view, { id }) {
  await run("rules accept", { id });
  toast(`It is now a rule.${await superseded(id)}`);
  await view.redraw();
}

async function superseded(id) {
  const old = (await run("memory show", { id })).history.find((one) => one.reason === "superseded");
  return old ? ` It supersedes “${old.text}”` : "";
}

async function drop(view, rule) {
  const [question, verb] = rule.status === "rule"
    ? ["Drop this rule?", "Drop"]
    : ["Turn this suggestion down?", "Turn down"];
  const body = [h("blockquote", {}, rule.text), h("p", {}, "The turns in which it was said stay in memory.")];
  if (!(await confirmLoss(question, body, verb))) return;
  const { restored } = await run("rules drop", { ids: [rule.id] });
  toast(restored.length ? "Dropped. An earlier rule is in force again in its place." : "Dropped.");
  await view.redraw();
}

function adding(view) {
  const project = view.sessionProject;
  const input = h("input.grows", {
    key: NEW_RULE,
    value: draftOf(NEW_RULE)?.text ?? "",
    "aria-label": "New rule",
    placeholder: "One sentence that can be understood alone",
    oninput: () => keepDraft(NEW_RULE, {
      title: "a new rule",
      address: address.here({}),
      isShownOn: ["rules"],
      text: input.value,
      isChanged: input.value.trim() !== "",
    }),
    onkeydown: (event) => event.key === "Enter" && !event.isComposing && submit.click(),
  });
  async function add() {
    const { id } = await run("rules add", { text: input.value, ...(project ? { project } : { global_: true }) });
    discardDraft(NEW_RULE);
    toast(`It is a standing rule.${await superseded(id)}`);
    await view.redraw();
  }
  const submit = button(`Add for ${project ? view.nameOf(project) : "every project"}`, add, { look: "primary" });
  return h("div.bar", {}, input, submit);
}
