// Health: what `claude-hooks doctor` finds, and what the daemon is busy with.

import { Disconnected, run } from "../api.js";
import { fill, h } from "../dom.js";
import { clock, counted, moment, number } from "../format.js";
import {
  badge, button, card, grid, heading, howToEnable, notice, remark, section, sentence, table, withCode,
} from "../parts/widgets.js";

export const health = { title: "Health", isLive: true, draw };

async function draw(view) {
  const [latency, jobs, decisions, engines] = await Promise.all([
    view.run("latency"), view.run("jobs"), view.run("guard log"), enginesOf(view),
  ]);
  return [
    heading("Health", "Whether it is all working, and the fix for whatever is not."),
    grid(
      card("Checks", "whole", checks(view)),
      card("Engines", "half", table(engines, ["Engine", ([name]) => name], ["State", ([, state]) => withCode(state)])),
      card("Queue", "half", queue(view, jobs)),
      card("Latest guard decisions", "whole", guardLog(decisions)),
      card("Time in hooks, in milliseconds", "half", timings(latency)),
      card("Features", "half", features(view))),
  ];
}

// Each provider gets a real request, so these come in when they are ready.
function checks(view) {
  const holder = h("div", { "aria-live": "polite" }, remark("Checking…"));
  run("doctor").then(
    (result) => fill(holder, findings(view, result.checks)),
    (error) => fill(holder, notice("bad", "The checks could not be run. ", withCode(sentence(error.message)))));
  return holder;
}

function findings(view, all) {
  const failed = all.filter((one) => !one.ok);
  // That check is about the folder in which `doctor` is run, and the dashboard is in none.
  const passed = all.filter((one) => one.ok && one.name !== "opt-out");
  const verdict = failed.length ? `${counted(failed.length, "problem")} found` : "No problems found";
  return [
    notice(failed.length ? "bad" : "good", h("strong", {}, verdict), ` at ${clock(Date.now())}`),
    failed.length > 0 && h("ul.rows", {}, failed.map((one) => failure(view, one))),
    section("passed", `${counted(passed.length, "check")} passed`,
      table(passed, ["Check", (one) => one.name], ["Finding", (one) => withCode(one.finding)])),
  ];
}

function failure(view, check) {
  const acknowledge = () => run("problems ack", { keys: [check.name] }).then(view.redraw);
  return h("li", {},
    h("div", {},
      h("p.words", {}, badge(check.name, "bad"), " ", withCode(check.finding)),
      remark(`Fix: ${check.fix}.`)),
    view.problem(check.name) && button("Acknowledge", acknowledge, { key: `acknowledge ${check.name}` }));
}

// Rows of [name, state].
async function enginesOf(view) {
  async function rowsFor(title, feature, command, rowsOf, idle) {
    if (!view.isOn(feature)) return [[title, `Off. ${howToEnable(feature)}`]];
    try {
      const rows = rowsOf(await run(command));
      return rows.length ? rows : [[title, idle]];
    } catch (error) {
      if (error instanceof Disconnected) throw error;
      return [[title, `Not known: ${error.message}`]];
    }
  }
  const proxy = (one) => [["API proxy", one.running
    ? ["running", ...one.faults].join("; ")
    : "not answering; run `claude-hooks proxy setup`"]];
  const servers = (rows) => rows.map((one) => [`${one.name} in ${one.project}`, one.state]);
  const models = (byLabel) => Object.entries(byLabel).map(([label, one]) =>
    [`Model ${label}`, one.fault ? `${one.state}: ${one.fault}` : one.state]);
  const groups = await Promise.all([
    rowsFor("API proxy", "proxy", "proxy status", proxy),
    rowsFor("Language servers", "lsp", "lsp status", servers, "None has been needed yet."),
    rowsFor("Local models", "models", "models running", models, "None is running."),
  ]);
  return groups.flat();
}

function queue(view, jobs) {
  if (!jobs.length) return remark("No job is waiting.");
  return [
    table(jobs,
      ["Work", (row) => row.kind],
      ["State", (row) => (row.error ? [badge(row.state, "bad"), ` ${row.error}`] : row.state)],
      ["Jobs", (row) => number(row.count), "number"]),
    jobs.some((row) => row.error) && button("Retry now", () => run("jobs retry").then(view.redraw)),
  ];
}

function guardLog(decisions) {
  if (!decisions.length) return remark("The guards’ log is empty.");
  return table(decisions,
    ["Call", (row) => h("code", {}, row.command)],
    ["Rule", (row) => `${row.guard}: ${row.pattern}`],
    ["Decision", (row) => row.decision, "number"],
    ["Time", (row) => moment(row.timestamp), "number"]);
}

function timings(latency) {
  if (!latency.length) return remark("No hook has run since the daemon started.");
  const figure = (title, key) => [title, (row) => number(row[key]), "number"];
  return table(latency.toSorted((a, b) => b.median_ms - a.median_ms),
    ["Handler", (row) => [row.feature, " ", h("span.muted", {}, row.event)]],
    figure("Runs", "count"),
    figure("Median", "median_ms"),
    figure("95th", "p95_ms"));
}

function features(view) {
  const on = view.features.filter((one) => one.enabled);
  const off = view.features.filter((one) => !one.enabled);
  return [
    h("p.facts", {}, on.map((one) => h("span.badge.good", { title: one.summary }, one.name))),
    section("features off", `${number(off.length)} more can be turned on`,
      h("ul.rows.compact", {}, off.map((one) =>
        h("li", {}, h("div", {}, h("code", {}, `claude-hooks enable ${one.name}`), remark(one.summary)))))),
  ];
}
