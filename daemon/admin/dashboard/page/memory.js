import { run } from "./api.js";
import { button, card, empty, h, moment, number, select, table, toast } from "./dom.js";

const MOST = 50;
const state = { query: "", project: "" };
const scope = () =>
  state.project === "global" ? { global_: true } : state.project ? { project: state.project } : { all: true };

const labels = new Map();
const labelOf = (key) => labels.get(key) ?? key;

async function projectChooser(refresh) {
  labels.clear();
  for (const { key, label } of await run("project list")) if (key !== "global") labels.set(key, label);
  const options = [["", "All projects"], ["global", "Global"], ...labels];
  return select("Project", options, state.project, (value) => { state.project = value; refresh(); });
}

export async function memory(refresh) {
  const found = await (state.query.trim()
    ? run("memory search", { query: state.query, k: MOST, ...scope() })
    : run("memory list", { n: MOST, ...scope() }));
  const input = h("input", {
    type: "search", value: state.query, placeholder: "Search by meaning or keyword", "aria-label": "Search memories",
  });
  const onsubmit = (event) => { event.preventDefault(); state.query = input.value; refresh(); };
  return [
    h("form.bar", { onsubmit, role: "search" }, input, await projectChooser(refresh), h("button", {}, "Search")),
    card(state.query.trim() ? "Nearest first" : `Newest first, up to ${MOST}`, "whole", found.length
      ? found.map((one) => entry(one))
      : empty("Nothing is found here. Each finished turn is stored; for earlier ones, run", "claude-hooks import transcripts")),
  ];
}

// A turn's text has headings, which a list can do without.
const gist = (text) => (text.replace(/^#+ .*$/gm, " ").trim() || text).slice(0, 200);

function entry(one, open = false) {
  const facts = [one.pinned && "pinned", one.kind, moment(one.time), labelOf(one.project), one.id];
  const body = h("div");
  const element = h("details", { open },
    h("summary", {}, gist(one.text), h("small", {}, facts.filter(Boolean).join(" · "))), body);
  const show = (...parts) => body.replaceChildren(...parts.filter(Boolean));
  const act = (work) => () => work().catch((error) => toast(error.message));
  const change = (command, said, args = () => ({})) => act(async () => {
    const fresh = entry(await run(command, { id: one.id, ...args() }), true);
    element.replaceWith(fresh);
    fresh.querySelector("summary").focus();
    toast(said);
  });
  const back = () => { read(); element.querySelector("summary").focus(); };

  function read() {
    show(h("pre", {}, one.text),
      one.files?.length && h("p.muted", {}, `Files: ${one.files.join(", ")}`),
      h("div.bar", {}, button("Edit", edit),
        one.pinned ? button("Unpin", change("memory unpin", "Unpinned."))
          : button("Pin", change("memory pin", "Pinned: every session now starts with it.")),
        button("Forget", confirmForgetting)));
  }
  function edit() {
    const area = h("textarea", { value: one.text, "aria-label": "Text of the memory" });
    const save = change("memory edit", "Saved.", () => ({ text: area.value }));
    show(area, h("div.bar", {}, button("Save", save), button("Cancel", back)));
    area.focus();
  }
  function confirmForgetting() {
    const keep = button("Keep it", back);
    show(h("p", {}, "This erases it for good."),
      h("div.bar", {}, keep, button("Erase", act(async () => {
        await run("memory forget", { ids: [one.id] });
        (element.nextElementSibling ?? element.previousElementSibling)?.querySelector("summary")?.focus();
        element.remove();
        toast("Forgotten.");
      }))));
    keep.focus();
  }
  read();
  return element;
}

export async function prompts(refresh) {
  const traces = await run("why", { n: MOST, ...scope() });
  const chooser = await projectChooser(refresh);
  const rounded = (value) => value?.toFixed(2) ?? "–";
  const timeline = traces.map((trace, place) => {
    const given = trace.candidates.filter((one) => one.kept).length;
    const facts = [moment(trace.time), trace.occasion, `${given} of ${trace.candidates.length} given`,
      `${trace.tokens} tokens`, `${number(trace.milliseconds)} ms`, labelOf(trace.project)];
    return h("details", { open: !place },
      h("summary", {}, trace.prompt, h("small", {}, facts.join(" · "))),
      trace.candidates.length
        ? table(trace.candidates, ["Memory", (one) => one.text],
          ["Outcome", (one) => h(one.kept ? "strong" : "span.muted", {}, one.verdict)],
          ["Meaning", (one) => rounded(one.cosine), true], ["Keywords", (one) => rounded(one.keywords), true],
          [`Evidence (needs ${rounded(trace.evidence_needed)})`, (one) => rounded(one.evidence), true])
        : empty("No memory came near."));
  });
  return [
    h("div.bar", {}, h("p.muted", {}, "Prompts are kept only in the daemon's memory, and only the last 50."), chooser),
    card("What each prompt received, and why", "whole",
      timeline.length ? timeline : empty("No prompt has been seen since the daemon started.")),
  ];
}
