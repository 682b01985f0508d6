import { SignedOut, signIn } from "./api.js";
import { card, empty } from "./dom.js";
import { health } from "./health.js";
import { memory, prompts } from "./memory.js";
import { usage } from "./usage.js";

const VIEWS = new Map(Object.entries({ usage, memory, prompts, health }));
const main = document.querySelector("main");
const root = document.documentElement;
let latest = 0;

async function render() {
  if (location.hash.startsWith("#code=")) {
    const code = location.hash.slice("#code=".length);
    history.replaceState(null, "", "#usage");
    await signIn(code);
  }
  const name = VIEWS.has(location.hash.slice(1)) ? location.hash.slice(1) : "usage";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  const turn = ++latest;
  main.ariaBusy = "true";
  const content = await VIEWS.get(name)(render).catch((error) => [
    error instanceof SignedOut
      ? card(error.message, "whole", empty("For a new link, run", "claude-hooks dashboard"))
      : card("This cannot be shown", "whole", empty(error.message)),
  ]);
  if (turn !== latest) return;
  const focused = main.contains(document.activeElement) && document.activeElement.ariaLabel;
  main.replaceChildren(...content.filter(Boolean));
  main.ariaBusy = "false";
  if (focused) main.querySelector(`[aria-label="${CSS.escape(focused)}"]`)?.focus();
}

root.dataset.theme = localStorage.getItem("theme") ?? "";
document.getElementById("theme").onclick = () => {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || preferred) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
};
addEventListener("hashchange", render);
render();
