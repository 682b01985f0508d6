// One memory in full, with where it came from and what has become of it.

import * as address from "../address.js";
import { Disconnected, run } from "../api.js";
import { h } from "../dom.js";
import { draftOf } from "../drafts.js";
import { counted, moment, shortSession } from "../format.js";
import { ABOUT_PINS, forget, markButtons, pinButton } from "../parts/actions.js";
import { editButton, editor, orphanedDraft } from "../parts/editor.js";
import { rendered } from "../parts/markdown.js";
import { isRule, kindBadge, memoryLink, stateBadges } from "../parts/memories.js";
import {
  button, card, emptyState, link, notice, remark, section, sentence, toast, withCode,
} from "../parts/widgets.js";

const MOST_FILES = 8;
const REASONS = { edited: "Earlier wording", merged: "Merged into this one", superseded: "Superseded by this one" };

export async function oneMemory(view) {
  const back = h("p.back", {}, link("← Memory", address.toList()));
  let memory;
  try {
    memory = await fetched(view);
  } catch (error) {
    if (error instanceof Disconnected) throw error;
    return [back, orphanedDraft(view, view.id), emptyState("No such memory", sentence(error.message))];
  }
  if (memory.id.startsWith(view.id)) view.id = memory.id; // the address may have only its start
  const isEdited = Boolean(draftOf(memory.id));
  const [text, history, overturned] = await Promise.all([
    isEdited ? editor(view, memory) : readable(memory),
    historyOf(view, memory),
    linksTo(memory.revises),
  ]);
  return [
    back,
    h("header.heading", {},
      h("div", {},
        h("h1.title", { dir: "auto" }, withCode(memory.title)),
        h("p.facts", {}, kindBadge(memory.kind), stateBadges(memory), h("span.id", {}, memory.id))),
      !isEdited && h("div.bar", {}, !memory.author && editButton(view, memory.id), pinButton(view, memory), forgetButton(memory))),
    memory.id !== view.id && orphanedDraft(view, view.id),
    warnings(view, memory),
    h("div.with-side", {},
      h("div.stack", {}, h("article.card", {}, text), history),
      h("aside.stack", {}, !isRule(memory) && marking(view, memory), about(view, memory, overturned))),
  ];
}

// Whether its files have changed can only be told in its project's folder.
async function fetched(view) {
  const memory = await view.run("memory show", { id: view.id });
  const folder = view.project(memory.project)?.folder;
  return memory.files.length && folder ? view.run("memory show", { id: memory.id, project: folder }) : memory;
}

// Without those that are no longer stored.
async function linksTo(ids) {
  const answers = await Promise.allSettled(ids.map((id) => run("memory show", { id })));
  return answers.filter(({ value }) => value).map(({ value }) => memoryLink(value.id, value.title));
}

function breakable(path) {
  return path.split(/(?<=\/)/).map((part) => [part, h("wbr")]);
}

async function readable(memory) {
  return [
    await rendered(memory.text, memory.id),
    h("div.part", {}, section("stored text", "The text as it is stored", h("pre", {}, memory.text))),
  ];
}

function forgetButton(memory) {
  async function erase() {
    if (await forget(memory.id, "Forget this memory?")) location.replace(address.toList());
  }
  return button("Forget", erase, { look: "wary" });
}

function warnings(view, memory) {
  const later = memory.overturned_by;
  return [
    memory.history.some((old) => old.id === view.id)
      && notice("info", `${view.id} is now a part of this memory’s history, below.`),
    later && notice("warn", "Later work seems to overturn this: ", memoryLink(later.id, later.title)),
    !later && memory.stale && notice("warn", `Possibly stale: ${memory.stale}.`),
    memory.mark?.verdict === "wrong"
      && notice("bad", "It is marked wrong, so Claude is no longer given it. Editing its text ends that."),
    memory.kind === "suggestion"
      && notice("info", "Claude is not given this until you accept it under ", link("Rules", address.to("rules")), "."),
  ];
}

function marking(view, memory) {
  return card("Was it any help?", "whole",
    markButtons(view, memory.id, memory.mark?.verdict),
    remark("A mark changes what Claude is given from now on."));
}

function about(view, memory, overturned) {
  const { session, project } = memory;
  const listed = (params) => address.to("memory", { project, period: "", ...params });
  const fileLinks = memory.files.map((file) => h("a.path", { href: listed({ file }) }, breakable(file)));
  const rest = fileLinks.slice(MOST_FILES);
  const facts = {
    Project: link(view.nameOf(project), listed({})),
    Time: [moment(memory.time), link("See it in the timeline", listed({ around: memory.id }))],
    Author: memory.author,
    "Made in": memory.metadata?.made_in,
    Session: session && [
      link(`Session ${shortSession(session)}`, listed({ session })),
      link("What it was given", address.to("prompts", { session })),
    ],
    Recalled: memory.uses ? counted(memory.uses, "time") : null,
    Pinned: memory.pinned && !isRule(memory) && `${ABOUT_PINS}.`,
    Tags: memory.tags.length > 0 && memory.tags.map((tag) => link(`#${tag}`, listed({ tag }))),
    "Seems to overturn": overturned.length > 0 && overturned,
    Commit: memory.commit && h("code", {}, memory.commit.slice(0, 12)),
    Files: fileLinks.length > 0
      && [fileLinks.slice(0, MOST_FILES), rest.length > 0 && section("files", `${rest.length} more`, rest)],
  };
  return card("About", "whole", h("dl", {}, Object.entries(facts).map(([name, value]) =>
    value && [h("dt", {}, name), h("dd", {}, value)])));
}

async function historyOf(view, memory) {
  if (!memory.history.length) return null;
  const entries = memory.history.map(async (old) =>
    section(`history ${old.id}`,
      [REASONS[old.reason], h("span.muted", {}, ` · of ${moment(old.time)} · ${old.id}`)],
      await rendered(old.text, old.id),
      h("div.bar", {}, historyButtons(view, old))));
  return h("section.card.history", {}, h("h2", {}, "History"), await Promise.all(entries));
}

function historyButtons(view, old) {
  async function reinstate() {
    const { id } = await run("memory reinstate", { id: old.id });
    toast("It is a memory of its own again.");
    if (id === view.id) await view.redraw();
    else location.hash = address.toMemory(id);
  }
  async function erase() {
    if (await forget(old.id, "Erase this earlier text?")) await view.redraw();
  }
  return [
    old.reason !== "edited" && button("Reinstate", reinstate, { key: `reinstate ${old.id}` }),
    button("Erase this text", erase, { look: "wary", key: `erase ${old.id}` }),
  ];
}
