// Usage: where the tokens went. The figures are those of `claude-hooks usage`.

import { h } from "../dom.js";
import { counted, day, moment, number, percent, short } from "../format.js";
import { columns, ranked, track } from "../parts/charts.js";
import { LAST_DAYS, chooser, chosen, projectChooser } from "../parts/choosers.js";
import { card, emptyState, grid, heading, howToEnable, notice, remark, table, tiles } from "../parts/widgets.js";

const PERIODS = [["today", "Today"], ["week", "This week of the limit"], ["last-week", "The week before"], ...LAST_DAYS];
const OPTIONS = { today: { days: 1 }, week: {}, "last-week": { weeks_back: 1 } };

export const usage = { title: "Usage", needs: "usage", draw };

async function draw(view) {
  const period = chosen(view, "period", PERIODS, "week");
  const options = OPTIONS[period] ?? { days: Number(period) };
  const data = await view.run("usage overview", { ...options, project: view.sessionProject });
  return [
    heading("Usage", `${moment(data.start)} to ${moment(data.end)}`,
      projectChooser(view), chooser("Period", "period", PERIODS, period)),
    data.health.marked.length > 0 && notice("warn", data.health.line),
    grid(
      card("Today", "third", standing(data.today)),
      card("This week of the limit", "third", standing(data.week)),
      card("Rate limits", "third", limits(data.limits))),
    data.total.requests
      ? ofPeriod(view, data, new Map(PERIODS).get(period))
      : emptyState("No requests in this period",
        "They are counted from Claude Code’s transcripts, so this page fills as you work."),
  ];
}

function standing({ tokens, requests, weekly_limit_share: share }) {
  const ofLimit = share === null ? "" : `, about ${percent(share)} of the weekly limit`;
  return [h("p.figure", {}, short(tokens), h("small", {}, " tokens")), remark(counted(requests, "request") + ofLimit)];
}

function ofPeriod(view, data, name) {
  const { total } = data;
  const points = (data.hours ?? data.days).map((one) => ({ ...one, label: one.hour ?? day(one.day) }));
  const field = (label, key) => [label, (one) => one[key]];
  const refused = (one) => one.status_429 + one.status_5xx;
  const thinking = (one) => (one.requests ? one.thinking_requests / one.requests : null);
  return [
    h("h2.divider", {}, name),
    tiles(
      ["Requests", number(total.requests)],
      ["Tokens", short(total.tokens)],
      ["Output tokens", short(total.output)],
      ["Cache hits", percent(total.cache_hit_rate)],
      ["Subagents’ share", percent(total.subagent_share)]),
    grid(
      card("Tokens, without cache reads", "half",
        columns(points, [field("Output", "output"), field("Input", "input"), field("Cache writes", "cache_write")])),
      card("Requests", "half",
        columns(points, [["Answered", (one) => one.requests - refused(one)], ["429 or 5xx", refused]])),
      card("Tokens by project", "third", ranked(data.projects)),
      card("Tokens by model", "third", ranked(data.models)),
      card("Tokens by agent", "third", ranked(data.agents)),
      card("By day", "whole", byDay(data)),
      card("Cache hits", "third", columns(points, [field("Hits", "cache_hit_rate")], percent)),
      card("Replies with thinking", "third", columns(points, [["Share", thinking]], percent),
        h("p.reading", {}, `${short(total.thinking_tokens)} thinking tokens in the period`)),
      card("Reads per edit", "third", columns(points, [field("Reads per edit", "reads_per_edit")], number)),
      card("Calls by tool", "half", data.tools.length ? ranked(data.tools) : remark("No tool was called.")),
      card("Behaviour canaries", "half", canaries(data)),
      card("Stop phrases", "half", phrases(view, data.phrases)),
      card("Beta features", "half", betas(view, data.betas))),
  ];
}

function byDay({ days, total }) {
  const count = (label, key) => [label, (one) => number(one[key]), "number"];
  const share = (label, key) => [label, (one) => percent(one[key]), "number"];
  return table([...days.filter((one) => one.requests), total],
    ["Day", (one) => (one.day ? day(one.day) : h("strong", {}, "Total"))],
    count("Requests", "requests"),
    count("Input", "input"),
    count("Output", "output"),
    count("Cache write", "cache_write"),
    count("Cache read", "cache_read"),
    share("Cache hits", "cache_hit_rate"),
    share("Of limit", "weekly_limit_share"));
}

function limits(windows) {
  const known = [["5 hours", windows.five_hour], ["7 days", windows.seven_day]].filter(([, one]) => one);
  if (!known.length) {
    return remark("A subscription reports these through the status line. Run `claude-hooks statusline install`.");
  }
  return known.map(([label, one]) => [
    h("div.ranked", {},
      h("span", {}, label),
      h("strong", {}, percent(one.utilization)),
      track(one.utilization, one.will_exhaust_before_reset)),
    one.reset_utc && h("p.reading.tight", {},
      `Resets ${moment(one.reset_utc)}.`,
      one.will_exhaust_before_reset && ` At this pace, full in ${number(one.eta_to_full_s / 3600)} h.`),
  ]);
}

function canaries({ total, today }) {
  const measures = [
    ["Reads per edit", "reads_per_edit"],
    ["Research per change", "research_per_change"],
    ["Phrases per 1,000", "phrases_per_1k"],
    ["Model divergences", "divergences"],
    ["Rate-limit replies", "rate_limit_replies"],
    ["Warm-ups blocked", "warmups_blocked"],
  ];
  return table(measures,
    ["Measure", ([label]) => label],
    ["Today", ([, key]) => number(today[key]), "number"],
    ["Period", ([, key]) => number(total[key]), "number"]);
}

function phrases(view, rows) {
  if (!rows.length) {
    const proxy = view.isOn("proxy") ? "" : ` The proxy is off. ${howToEnable("proxy")}`;
    return remark("None was counted. The proxy counts them after "
      + `\`claude-hooks config set proxy.scan_stop_phrases true\`.${proxy}`);
  }
  const sum = (row) => Object.values(row.counts).reduce((a, b) => a + b, 0);
  const named = (row) => Object.entries(row.counts).map(([name, count]) => `${name.replaceAll("_", " ")} ${count}`);
  return table(rows,
    ["Day and effort", (row) => `${day(row.date)}, ${row.effort}`],
    ["Phrases", (row) => named(row).join(", ") || "–"],
    ["Replies", (row) => number(row.n), "number"],
    ["Per 1,000", (row) => number((1000 * sum(row)) / row.n), "number"]);
}

function betas(view, rows) {
  if (!rows.length) {
    return remark(view.isOn("proxy")
      ? "The proxy has seen none yet."
      : `Only the proxy sees which ones Claude Code asks for, and it is off. ${howToEnable("proxy")}`);
  }
  return table(rows,
    ["Feature", (row) => row.token],
    ["First seen", (row) => day(row.first_seen), "number"],
    ["Last seen", (row) => day(row.last_seen), "number"],
    ["Drift", (row) => row.drift || "–", "number"]);
}
