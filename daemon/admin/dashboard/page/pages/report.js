// Report: what memory and the guards did in a period, and what that cost.

import { h } from "../dom.js";
import { counted, day, number, percent, short } from "../format.js";
import { columns, ranked } from "../parts/charts.js";
import { LAST_DAYS, chooser, chosen, projectChooser } from "../parts/choosers.js";
import { kindName, memoryLink, verdictBadge } from "../parts/memories.js";
import { badge, card, grid, heading, notice, remark, section, table, tiles } from "../parts/widgets.js";

const PERIODS = [["today", "Today"], ...LAST_DAYS];
const MOST_LISTED = 4;
const DECISIONS = { deny: "Denied", ask: "Asked about", block: "Sent back to work" };

export const report = { title: "Report", needs: "memory", draw };

async function draw(view) {
  const period = chosen(view, "period", PERIODS, "7");
  const data = await view.run("report", { ...view.sessionScope, days: period === "today" ? 1 : Number(period) });
  const { injected, recall, guards } = data;
  const days = data.days.map((one) => ({ ...one, label: day(one.day) }));
  const stored = Object.entries(data.stored).map(([kind, count]) => ({ name: kindName(kind), count }));
  const sources = [...new Set(injected.sources.map((one) => one.source))];
  return [
    heading("Report", "What memory and the guards did, and what it cost. Tokens are estimates.",
      projectChooser(view), chooser("Period", "period", PERIODS, period)),
    extentOfRecord(data),
    tiles(
      ["Tokens added", short(injected.tokens), `in ${counted(recall.sessions, "session")}`],
      ["Prompts given memories", number(recall.prompts_given_memories), `of ${counted(recall.prompts, "prompt")}`],
      ["Memories stored", number(stored.reduce((sum, one) => sum + one.count, 0)),
        `and ${counted(data.rules.made.length, "rule")}`],
      ["Stopped by the guards", guards.log_days ? number(guards.count) : "–"]),
    grid(
      card("Tokens added to Claude’s input", "half", sources.length
        ? columns(days, sources.map((source) => [source, (one) => one.tokens[source] ?? 0]))
        : remark("Nothing was added.")),
      card("Where the tokens came from", "half", cost(injected)),
      card("Memories given", "half", columns(days, [["Given", (one) => one.given]], number)),
      card("Given most often", "half", tally("given", data.given, "No memory was given.")),
      card("Memories stored", "half", columns(days, [["Stored", (one) => one.stored]], number)),
      card("Stored, by kind", "half", stored.length ? ranked(stored) : remark("Nothing was stored.")),
      card("Opened by Claude", "third", tally("opened", data.opened, "Claude opened none in full.")),
      card("Marked by you", "third",
        listed("marked", data.marked, (one) => verdictBadge(one.verdict), "You marked none.")),
      card("New rules", "third", newRules(data.rules)),
      card("Stopped by the guards", "whole", stopped(guards, days))),
  ];
}

function extentOfRecord({ recorded_since: since, start }) {
  if (!since) return notice("info", "No session is on record, so nothing is known of what was given.");
  return since.slice(0, 10) > start.slice(0, 10)
    && notice("info", `What was given is on record only since ${day(since)}.`);
}

function cost({ sources, share, why_no_share: whyNot }) {
  if (!sources.length) return remark("Nothing was added.");
  const part = (value) => (value < 0.001 ? `under ${percent(0.001)}` : `about ${percent(value)}`);
  return [
    table(sources,
      ["Source", (one) => one.source],
      ["At", (one) => one.occasion],
      ["Times", (one) => number(one.times), "number"],
      ["Tokens", (one) => number(one.tokens), "number"]),
    remark(share
      ? `That is ${part(share.of_new_input)} of the ${short(share.new_input)} input tokens that were not read `
        + `from the cache. Read again by later requests, it is ${part(share.of_all_input)} of all `
        + `${short(share.all_input)}.`
      : `Their share of all input is not known: ${whyNot}.`),
  ];
}

function tally(key, { memories, count }, none) {
  return [
    listed(key, memories, (one) => h("span.muted", {}, counted(one.times, "time")), none),
    count > memories.length && remark(`${number(count - memories.length)} others are not listed.`),
  ];
}

function listed(key, memories, asideOf, none) {
  if (!memories.length) return remark(none);
  const name = (one) =>
    (one.title ? memoryLink(one.id, one.title, `${key} ${one.id}`) : h("span.muted", {}, "(no longer stored)"));
  const rows = memories.map((one) => h("li", {}, h("div", {}, name(one)), asideOf(one)));
  const rest = rows.slice(MOST_LISTED);
  return [
    h("ul.rows.compact", {}, rows.slice(0, MOST_LISTED)),
    rest.length > 0 && section(key, `${rest.length} more`, h("ul.rows.compact", {}, rest)),
  ];
}

function newRules({ made, suggested }) {
  const state = (one) => (made.includes(one) ? badge("In force", "good") : badge("Suggested", "warn"));
  return listed("rules", [...made, ...suggested], state, "None was made or suggested.");
}

function stopped(guards, days) {
  if (!guards.log_days) {
    return remark("Not known, since their log is off. Run `claude-hooks config set guards.log_days 30`.");
  }
  if (!guards.count) return remark("Nothing is in their log for this period.");
  return [
    columns(days, [["Stopped", (one) => one.stopped]], number),
    table(guards.rules,
      ["Rule", (one) => `${one.guard}: ${one.rule}`],
      ["Latest", (one) => h("code", {}, one.latest)],
      ["Decision", (one) => DECISIONS[one.decision]],
      ["Times", (one) => number(one.times), "number"]),
  ];
}
