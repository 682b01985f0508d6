// Prompts: what Claude was given each time, and why the rest was left out.

import * as address from "../address.js";
import { h } from "../dom.js";
import { clock, counted, dayOfMoment, number, score, shortSession } from "../format.js";
import { markButtons } from "../parts/actions.js";
import { projectChooser } from "../parts/choosers.js";
import { isRule, kindBadge, memoryLink } from "../parts/memories.js";
import { badge, emptyState, heading, link, pager, section, table } from "../parts/widgets.js";

const PAGE_ROWS = 20;
const WITHOUT_A_PROMPT = { "session start": "A session started", compaction: "The context was compacted" };

export const prompts = { title: "Prompts", needs: "memory", draw };

async function draw(view) {
  const { session } = view.params;
  const page = address.pageNumber();
  const tracesOn = (number, n) => view.run("why", { ...view.sessionScope, session, n, page: number });
  // In pages of one, the second is the first row of the next page.
  const [traces, next] = await Promise.all([tracesOn(page, PAGE_ROWS), tracesOn(page * PAGE_ROWS + 1, 1)]);
  const days = Map.groupBy(traces, (trace) => dayOfMoment(trace.time));
  const filter = session
    ? h("a.chip", { href: address.here({ session: "" }), title: "Remove this filter" },
      `Session ${shortSession(session)} ×`)
    : projectChooser(view);
  return [
    heading("Prompts", "What Claude was given at each prompt, start and tool call. Tokens are estimates.", filter),
    [...days].map(([day, ofDay]) =>
      h("section.day", {}, h("h2", {}, day), ofDay.map((trace) => traceCard(view, trace)))),
    !traces.length && (page > 1 ? emptyState("There are no more") : nothingOnRecord()),
    pager(next.length > 0),
  ];
}

function nothingOnRecord() {
  return emptyState("Nothing is on record here",
    "A prompt appears once a session sends it. Imported and opted-out sessions leave no record, "
    + "and forgetting a session or a project removes its record.");
}

function traceCard(view, trace) {
  const given = trace.candidates.filter((one) => one.kept);
  return h("article.card.trace", {},
    h("p.facts", {},
      h("time", { dateTime: trace.time }, clock(trace.time)),
      trace.occasion !== "prompt" && badge(trace.occasion, "info"),
      h("span", {}, view.nameOf(trace.project)),
      trace.session && link(`Session ${shortSession(trace.session)}`,
        address.here({ session: trace.session }), `session ${trace.number}`),
      trace.agent && h("span", {}, `subagent ${trace.agent}`)),
    h("h3", { dir: "auto" }, trace.prompt || WITHOUT_A_PROMPT[trace.occasion]),
    given.length > 0 && h("ul.rows.given", {}, given.map((one) => givenRow(view, trace, one))),
    trace.searched && trace.candidates.length > 0
      ? candidates(trace, given)
      : h("p.muted", {}, outcome(trace)));
}

function outcome(trace) {
  const sources = Object.entries(trace.tokens_by_source).map(([name, count]) => `${name} ${number(count)}`);
  if (sources.length) return `Given about ${counted(trace.tokens, "token")} (${sources.join(", ")}).`;
  return trace.passed_over ? `Nothing was searched for: ${trace.passed_over}.` : "Nothing was given.";
}

function named(trace, candidate, place) {
  if (!candidate.stored) return h("span.muted", {}, candidate.title);
  return memoryLink(candidate.id, candidate.title, `${place} ${trace.number} ${candidate.id}`);
}

function givenRow(view, trace, one) {
  return h("li", {},
    h("div", {},
      h("p.words", { dir: "auto" }, named(trace, one, "given")),
      h("p.facts", {},
        one.kind && one.kind !== "general" && kindBadge(one.kind),
        one.verdict !== "given" && h("span", {}, one.verdict),
        one.stale && badge(`Possibly stale: ${one.stale}`, "warn"),
        h("span.id", {}, one.id))),
    one.replaced_by
      ? memoryLink(one.replaced_by, "What took its place", `heir ${trace.number} ${one.id}`)
      : one.stored && !isRule(one) && markButtons(view, one.id, one.mark, trace.number));
}

function candidates(trace, given) {
  const summary = `${outcome(trace)} ${given.length} of ${counted(trace.candidates.length, "candidate")}, `
    + `searched in ${number(trace.milliseconds)} ms${trace.hyde ? ", widened by HyDE" : ""}.`;
  const needed = trace.evidence_needed ? ` (needs ${score(trace.evidence_needed)})` : "";
  return section(`why ${trace.number}`, summary, table(trace.candidates,
    ["Memory", (one) => named(trace, one, "candidate")],
    ["Outcome", (one) => (one.kept ? badge(one.verdict, "good") : one.verdict)],
    ["Meaning", (one) => score(one.cosine), "number"],
    ["Keywords", (one) => score(one.keywords), "number"],
    [`Evidence${needed}`, (one) => score(one.evidence), "number"]));
}
