import { day, h, percent, short } from "./dom.js";

const colour = (place) => `var(--c${place})`;

function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

// Stacked columns by day. Each series is [label, function of a day]. Arrow keys move along it.
export function columns(days, series, format = short) {
  const sum = (one) => series.reduce((total, [, value]) => total + (value(one) ?? 0), 0);
  const top = roundedUp(Math.max(...days.map(sum)));
  const reading = h("p.reading", { "aria-live": "polite" });
  let current = days.length - 1;
  const show = (place, marked = true) => {
    current = Math.max(0, Math.min(days.length - 1, place));
    bars.forEach((bar, at) => bar.classList.toggle("current", marked && at === current));
    const one = days[current];
    const values = series.map(([label, value]) => `${label} ${format(value(one))}`);
    reading.textContent = `${day(one.day)}: ${values.join(", ")}`;
  };
  const bars = days.map((one, at) => h("div.column", { onpointerenter: () => show(at) },
    series.map(([, value], place) =>
      h("i", { style: { height: `${(100 * (value(one) ?? 0)) / top}%`, background: colour(place) } }))));
  const plot = h("div.plot", {
    tabIndex: 0,
    role: "img",
    "aria-label": `${series.map(([label]) => label).join(", ")} by day. Use the arrow keys.`,
    onfocus: () => show(current),
    onblur: () => show(current, false),
    onpointerleave: () => show(current, false),
    onkeydown: (event) => show(current + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0)),
  }, bars);
  show(current, false);
  return [
    h("div.chart", {},
      h("div.scale", {}, [top, top / 2, 0].map((value) => h("span", {}, format(value)))),
      plot,
      h("div.dates", {}, [days[0], days.at(-1)].map((one) => h("span", {}, day(one.day))))),
    series.length > 1 && h("div.legend", {}, series.map(([label], place) =>
      h("span", {}, h("i", { style: { background: colour(place) } }), label))),
    reading,
  ];
}

export const track = (share, alarming) =>
  h(`div.track${alarming ? ".bad" : ""}`, {}, h("i", { style: { width: `${100 * Math.min(share, 1)}%` } }));

// Rows are [name, value], largest first.
export function ranked(rows, total) {
  return h("div.ranked", {}, rows.map(([name, value]) => [
    h("span", { title: name }, name),
    h("span.muted", {}, `${short(value)} · ${percent(value / (total || 1))}`),
    track(value / (total || 1)),
  ]));
}
