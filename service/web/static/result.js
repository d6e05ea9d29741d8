// A result's verdicts and estimates as tables, and one interval as it narrows.

import { badge, byId, element, shape, table } from "./dom.js";

const MOST_ROWS = 1000;
const setting = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const breakable = (name) => name.split(/(?<=[_.])/).flatMap((part) => [part, element("wbr")]);
const halfWidth = ([low, high]) => (high - low) / 2;
const number = (value, ends) => element("span", { class: "number" }, rounded(value, halfWidth(ends)));
const span = (ends) => [number(ends[0], ends), " to ", number(ends[1], ends)];

// The value, down to the second digit of its error.
function rounded(value, error) {
  if (Number.isSafeInteger(value)) return `${value}`;
  if (!error) return Math.abs(value) < 1e-4 ? value.toExponential(5) : `${Number(value.toPrecision(6))}`;
  const magnitude = Math.floor(Math.log10(Math.abs(value)));
  const digits = Math.min(Math.max(magnitude - Math.floor(Math.log10(error)) + 2, 2), 9);
  return magnitude > -4 && magnitude < 7 ? value.toFixed(Math.max(digits - 1 - magnitude, 0)) : value.toExponential(digits - 1);
}

export function title({ name, at }) {
  const keys = Object.entries(at).map(([key, value]) => `${key} = ${setting(value)}`);
  return keys.length ? `${name} (${keys.join(", ")})` : name;
}

export function tables({ request, estimates, claims }) {
  const level = `${Number((100 * request.confidence).toPrecision(10))}%`;
  const numbers = (row) => ({
    value: number(row.value, row.ci),
    [`${level} ${row.credible ? "Monte Carlo " : ""}interval`]: row.exact ? "exact" : span(row.ci),
    ...(row.sd !== undefined && { sd: row.sd.toPrecision(3) }),
    ...(row.credible && { [`${level} credible`]: span(row.credible), ESS: row.ess?.toFixed(0), "R-hat": row.rhat?.toFixed(3) }),
  });
  return [
    ...sections("Verdicts", "claim", claims, request, (claim) => ({ verdict: badge(claim.verdict) })),
    ...sections("Estimates", "estimate", estimates, request, numbers),
  ];
}

function sections(heading, what, rows, request, cells) {
  const groups = Map.groupBy(rows, (row) => `${Object.keys(row.at)} ${Boolean(row.credible)} ${row.sd === undefined}`);
  const parts = [...groups.values()].flatMap((all) => {
    const keys = Object.keys(all[0].at);
    const shown = [...Map.groupBy(all, (row) => row.name).values()].flat().slice(0, MOST_ROWS);
    const lines = shown.map((row) => [breakable(row.name), ...keys.map((key) => where(request, key, row.at[key])), ...Object.values(cells(row))]);
    const notes = new Set(shown.filter((row) => row.statement ?? row.method).map((row) => `${row.name}: ${row.statement ?? row.method}`));
    if (all.length > MOST_ROWS) notes.add(`${all.length - MOST_ROWS} more rows are in the downloads.`);
    const label = `${heading}: ${all[0].name}`;
    return [table(label, [what, ...keys.map(breakable), ...Object.keys(cells(all[0]))], lines), ...[...notes].map((note) => element("p", { class: "help" }, note))];
  });
  return parts.length ? [element("h3", {}, heading), ...parts] : [];
}

function where(request, key, value) {
  const field = { site: "sites", new_site: "predict_at" }[key];
  const swept = Object.keys(request.sweep ?? {}).some((path) => path.split(".")[0] === field);
  return (!swept && request[field]?.names?.[value]) || setting(value);
}

// `history` holds one row at each count of samples seen so far.
export function drawNarrowing(history) {
  const [first, last] = [history[0], history.at(-1)];
  const low = Math.min(...history.map((row) => row.ci[0]));
  const high = Math.max(...history.map((row) => row.ci[1]));
  const x = (row) => (row.samples - first.samples) / (last.samples - first.samples || 1);
  const points = (rows, y) => rows.map((row) => `${x(row)},${(high - y(row)) / (high - low || 1)}`).join(" ");
  byId("narrowing").replaceChildren(
    shape("polygon", { points: `${points(history, (row) => row.ci[0])} ${points(history.toReversed(), (row) => row.ci[1])}` }),
    shape("polyline", { points: points(history, (row) => row.value) }),
  );
  const at = (row) => [...span(row.ci), ` at ${row.samples.toLocaleString("en")} samples`];
  byId("so-far").replaceChildren("First ", ...at(first), "; now ", ...at(last), ".");
}
