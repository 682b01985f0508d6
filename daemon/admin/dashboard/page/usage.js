import { run } from "./api.js";
import { columns, ranked, track } from "./charts.js";
import { button, card, day, empty, h, moment, number, percent, select, short, table } from "./dom.js";

const PERIODS = [7, 14, 30, 90].map((days) => [days, `Last ${days} days`]);
let period = 14;

export async function usage(refresh) {
  const data = await run("usage overview", { days: period });
  const { total, days } = data;
  const top = h("div.bar", {},
    h(data.health.marked.length ? "p.bad" : "p.muted", {}, data.health.line),
    select("Period", PERIODS, period, (value) => { period = Number(value); refresh(); }),
    button("Refresh", refresh));
  if (!total.requests) {
    return [top, card("No requests in this period", "whole",
      empty("They are counted from Claude Code's transcripts, so this page fills as you work."))];
  }
  const field = (label, name) => [label, (one) => one[name]];
  const shares = (rows) => ranked(rows.slice(0, 6).map((one) => [one.name, one.tokens]), total.tokens);
  return [
    top,
    h("div.tiles", {}, [
      ["Requests", number(total.requests)],
      ["Tokens", short(total.tokens)],
      ["Output tokens", short(total.output)],
      ["Cache hits", percent(total.cache_hit_rate)],
      ["Subagents' share", percent(total.subagent_share)],
      ["Reads per edit", number(total.reads_per_edit)],
    ].map(([label, value]) => h("div.tile", {}, h("span", {}, label), h("strong", {}, value)))),
    card("Tokens, without cache reads", "half",
      columns(days, [field("Output", "output"), field("Input", "input"), field("Cache writes", "cache_write")])),
    card("Requests", "half", columns(days, [
      ["Answered", (one) => one.requests - one.status_429 - one.status_5xx],
      ["429 or 5xx", (one) => one.status_429 + one.status_5xx],
    ])),
    card("Rate limits", "third", limits(data.limits)),
    card("Tokens by model", "third", shares(data.models)),
    card("Tokens by agent", "third", shares(data.agents)),
    card("Cache hits", "third", columns(days, [field("Hits", "cache_hit_rate")], percent)),
    card("Replies with thinking", "third", columns(days,
      [["Share", (one) => (one.requests ? one.thinking_requests / one.requests : null)]], percent),
      h("p.reading", {}, `${short(total.thinking_tokens)} thinking tokens in the period`)),
    card("Reads per edit", "third", columns(days, [field("Reads per edit", "reads_per_edit")], number)),
    card("Tokens by project", "third", shares(data.projects)),
    card("Calls by tool", "third", total.tool_calls
      ? ranked(Object.entries(data.tools).slice(0, 8), total.tool_calls)
      : empty("No tool was called.")),
    card("Behaviour canaries", "third", canaries(total, days.at(-1))),
    card("Stop phrases, by date and effort", "half", phrases(data.phrases)),
    card("Beta features", "half", betas(data.betas)),
  ];
}

function limits(windows) {
  const known = [["5 hours", windows.five_hour], ["7 days", windows.seven_day]].filter(([, one]) => one);
  if (!known.length) {
    return empty("Subscriptions report these through the proxy or the status line:", "claude-hooks statusline install");
  }
  return known.map(([label, one]) => [
    h("div.ranked", {}, h("span", {}, label), h("strong", {}, percent(one.utilization)),
      track(one.utilization, one.will_exhaust_before_reset)),
    one.reset_utc && h("p.reading", {}, `Resets ${moment(one.reset_utc)}.`,
      one.will_exhaust_before_reset && ` At this pace, full in ${number(one.eta_to_full_s / 3600)} h.`),
  ]);
}

function canaries(total, today) {
  const rows = [
    ["Reads per edit", "reads_per_edit"],
    ["Research per change", "research_per_change"],
    ["Phrases per 1,000", "phrases_per_1k"],
    ["Model divergences", "divergences"],
    ["Rate-limit replies", "rate_limit_replies"],
    ["Warm-ups blocked", "warmups_blocked"],
  ];
  return table(rows, ["Measure", ([label]) => label],
    ["Today", ([, name]) => number(today[name]), true], ["Period", ([, name]) => number(total[name]), true]);
}

function phrases(rows) {
  if (!rows.length) {
    return empty("The proxy counts them, once it is on and you run", "claude-hooks config set proxy.scan_stop_phrases true");
  }
  const sum = (row) => Object.values(row.counts).reduce((a, b) => a + b, 0);
  return table(rows, ["Date", (row) => day(row.date), true], ["Effort", (row) => row.effort],
    ["Replies", (row) => number(row.n), true],
    ["Per 1,000", (row) => number((1000 * sum(row)) / row.n), true],
    ["Phrases", (row) => Object.entries(row.counts).map(([name, n]) => `${name.replaceAll("_", " ")} ${n}`).join(", ")]);
}

function betas(rows) {
  if (!rows.length) return empty("The proxy sees which ones Claude Code asks for:", "claude-hooks enable proxy");
  const dates = (name) => rows.map((row) => row[name].slice(0, 10)).sort();
  const [first, last] = [dates("first_seen")[0], dates("last_seen").at(-1)];
  const drift = (row) => (row.last_seen.slice(0, 10) < last ? "dropped" : row.first_seen.slice(0, 10) > first ? "added" : "");
  return table(rows, ["Feature", (row) => row.token], ["First seen", (row) => day(row.first_seen), true],
    ["Last seen", (row) => day(row.last_seen), true], ["Drift", drift]);
}
