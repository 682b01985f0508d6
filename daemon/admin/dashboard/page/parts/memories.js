// How a memory is named and listed, wherever it appears.

import * as address from "../address.js";
import { h } from "../dom.js";
import { badge, link, withCode } from "./widgets.js";

export const KINDS = [
  ["fix", "Fix"], ["decision", "Decision"], ["gotcha", "Gotcha"], ["preference", "Rule"], ["general", "General"],
];
export const VERDICTS = [["useful", "Useful"], ["off-topic", "Off-topic"], ["wrong", "Wrong"]];
const VERDICT_TONES = { useful: "good", "off-topic": "warn", wrong: "bad" };

export const isRule = (memory) => ["preference", "suggestion"].includes(memory.kind);

export function kindName(kind) {
  return new Map([...KINDS, ["suggestion", "Suggestion"]]).get(kind) ?? kind;
}

export function kindBadge(kind) {
  return h("span.badge.kind", { "data-kind": kind }, kindName(kind));
}

export const verdictBadge = (verdict) => badge(`Marked ${verdict}`, VERDICT_TONES[verdict]);

export function stateBadges(memory) {
  return [memory.pinned && badge("Pinned", "info"), memory.mark && verdictBadge(memory.mark.verdict)];
}

export function memoryLink(id, title, key = `memory ${id}`) {
  return link(withCode(title), address.toMemory(id), key);
}

// `when` stands in the margin, and `more` among the facts.
export function memoryRow(memory, when, ...more) {
  const isCentre = address.current().params.around === memory.id;
  return h(`li.memory${isCentre ? ".centre" : ""}`, { "data-kind": memory.kind },
    h("time", { dateTime: memory.time }, when),
    h("div", {},
      h("h3", { dir: "auto" }, memoryLink(memory.id, memory.title)),
      memory.summary && memory.summary !== memory.title
        && h("p.summary", { dir: "auto" }, withCode(memory.summary)),
      h("p.facts", {},
        memory.kind !== "general" && kindBadge(memory.kind),
        stateBadges(memory),
        memory.author && badge(`Shared by ${memory.author}`),
        memory.made_in && badge(`From ${memory.made_in}`),
        memory.stale && badge(`Possibly stale: ${memory.stale}`, "warn"),
        memory.tags.map((tag) => badge(`#${tag}`)),
        more,
        h("span.id", {}, memory.id),
        filesOf(memory))));
}

function filesOf({ files }) {
  if (!files.length) return null;
  const names = files.slice(0, 2).map((path) => path.split("/").at(-1)).join(", ");
  return h("span", { title: files.join("\n") }, files.length > 2 ? `${names} +${files.length - 2}` : names);
}
