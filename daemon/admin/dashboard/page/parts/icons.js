// Line icons, on a grid of 24.

const PATHS = {
  memory: "M4 8l8-4 8 4-8 4zM4 12l8 4 8-4M4 16l8 4 8-4",
  rules: "M4 7l2 2 3-4M4 16l2 2 3-4M13 7h7M13 16h7",
  prompts: "M4 5h16v11H10l-4 4v-4H4zM8 9h8M8 12h5",
  report: "M6 3h8l4 4v14H6zM9 17v-3M12 17v-6M15 17v-4",
  usage: "M5.5 18a8.5 8.5 0 1 1 13 0M12 13l4-4",
  health: "M3 12h4l3-7 4 14 3-7h4",
  refresh: "M19 12a7 7 0 1 1-2.5-5.4M17 3v4h-4",
  theme: "M19 14.5A7.5 7.5 0 0 1 9.5 5a7.5 7.5 0 1 0 9.5 9.5z",
  search: "M4.5 10.5a6 6 0 1 0 12 0 6 6 0 1 0-12 0M15 15l5 5",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const picture = document.createElementNS(SVG, "svg");
  const path = document.createElementNS(SVG, "path");
  picture.setAttribute("viewBox", "0 0 24 24");
  picture.setAttribute("class", "icon");
  picture.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  picture.append(path);
  return picture;
}
