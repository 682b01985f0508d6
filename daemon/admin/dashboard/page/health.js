import { optional, run } from "./api.js";
import { button, card, empty, h, moment, number, table, toast } from "./dom.js";

export async function health(refresh) {
  const [problems, latency, jobs, decisions, models, servers, proxy] = await Promise.all([
    run("problems"), run("latency"), run("jobs"), run("guard log"),
    optional("models running"), optional("lsp status"), optional("proxy status"),
  ]);
  const act = (command, args) => () => run(command, args).then(refresh, (error) => toast(error.message));
  const engines = [
    ...Object.entries(models ?? {}).map(([name, one]) => [name, one.fault ?? one.state]),
    ...(servers ?? []).map((one) => [`${one.name} in ${one.project}`, one.state]),
    ...(proxy ? [["API proxy", proxy.running ? "running" : "not answering"]] : []),
  ];
  const figure = (heading, name) => [heading, (row) => number(row[name]), true];
  return [
    card("Problems", "whole", problems.length
      ? problems.map((one) => h("div.bar", {},
        h("p", {}, h("span.bad", {}, `${one.message}.`), ` Fix: ${one.fix}.`),
        button("Acknowledge", act("problems ack", { keys: [one.key] }))))
      : empty("None.")),
    card("Time in hooks, in milliseconds", "half", latency.length
      ? table(latency.sort((a, b) => b.median_ms - a.median_ms),
        ["Feature", (row) => row.feature], ["Event", (row) => row.event], figure("Runs", "count"),
        figure("Median", "median_ms"), figure("95th", "p95_ms"))
      : empty("No hook has run since the daemon started.")),
    card("Stores and providers", "half", checks()),
    card("Queue", "half", jobs.length
      ? table(jobs, ["Work", (row) => row.kind], figure("Jobs", "count"),
        ["State", (row) => (row.error ? h("span.bad", {}, `${row.state}: ${row.error}`) : row.state)])
      : empty("No job is waiting."),
      jobs.some((row) => row.error) && button("Retry now", act("jobs retry"))),
    card("Engines", "half", engines.length
      ? table(engines, ["Engine", ([name]) => name], ["State", ([, state]) => state])
      : empty("No local model, language server or proxy is running.")),
    card("Guard decisions", "whole", decisions.length
      ? table(decisions, ["Time", (row) => moment(row.timestamp)], ["Decision", (row) => row.decision],
        ["Rule", (row) => `${row.guard}: ${row.pattern}`], ["Call", (row) => h("code", {}, row.command)])
      : empty("The guards have stopped nothing yet.")),
  ];
}

// Each provider gets a real request, so this comes in when it is ready.
function checks() {
  const holder = h("div", {}, empty("Checking…"));
  run("live-checks").then(
    (rows) => holder.replaceChildren(table(rows, ["Check", (row) => row.name],
      ["Finding", (row) => (row.fix ? h("span.bad", {}, `${row.finding}. Fix: ${row.fix}.`) : row.finding)])),
    (error) => holder.replaceChildren(empty(error.message)));
  return holder;
}
