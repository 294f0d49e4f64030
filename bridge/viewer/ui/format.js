// Numbers as people read them. Intl is not used, as loading it delays the first picture.

/** @type {[number, string][]} */
const UNITS = [
  [3600e9, "h"],
  [60e9, "min"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
];

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  // Three digits of 999.7 ms would be a thousand.
  const [size, unit] = UNITS.find(([size]) => nanoseconds >= 0.9995 * size) ?? [1, "ns"];
  const amount = nanoseconds / size;
  return nanoseconds < 1
    ? "0"
    : `${amount < 100 ? amount.toPrecision(3) : Math.round(amount)} ${unit}`;
}

/**
 * For a countdown, which should not change faster than it can be read.
 * @param {number} milliseconds
 */
export function timeLeft(milliseconds) {
  const seconds = Math.max(Math.ceil(milliseconds / 1000), 1);
  return seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
}

/** @param {number} fraction */
export function percent(fraction) {
  if (fraction > 0 && fraction < 0.0005) return "<0.1%";
  return fraction >= 0.9995
    ? `${Math.round(100 * fraction)}%`
    : `${(100 * (fraction || 0)).toFixed(1)}%`;
}

/**
 * @param {number} amount
 * @param {number} base
 * @param {string[]} units
 */
function scaled(amount, base, units) {
  let index = 0;
  for (; amount >= 999.5 && index + 1 < units.length; index++) amount /= base;
  return `${amount < 100 ? +amount.toPrecision(3) : Math.round(amount)} ${units[index]}`.trim();
}

/**
 * How to write a weight.
 * @param {{ unit: string } | undefined} measure what it counts, if not sampled time
 * @param {string} [per] what a comparison has divided it by
 * @returns {(weight: number) => string}
 */
export function writerFor(measure, per) {
  if (per === "share") return percent;
  if (!measure || measure.unit === "nanoseconds") return duration;
  if (measure.unit === "bytes") return (size) => scaled(size, 1024, ["B", "KB", "MB", "GB", "TB"]);
  return (events) =>
    events >= 100 && events < 1e6
      ? count(Math.round(events))
      : scaled(events, 1000, ["", "k", "M", "G", "T"]);
}

/**
 * @param {number} change
 * @param {(size: number) => string} write
 */
export const signed = (change, write) =>
  (change < 0 ? "−" : change > 0 ? "+" : "") + write(Math.abs(change));

/** @param {number} number */
export const count = (number) => String(number).replace(/\B(?=(\d{3})+$)/g, ",");

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/**
 * In the browser's time zone.
 * @param {number} time
 * @param {number} [digits] of the fraction of a second
 */
export function timeOfDay(time, digits = 0) {
  const fraction = String(1000 + Math.floor(time % 1000)).slice(1, 1 + digits);
  const date = new Date(time);
  const parts = [date.getHours(), date.getMinutes(), date.getSeconds()];
  return (
    parts.map((part) => String(part).padStart(2, "0")).join(":") + (digits ? `.${fraction}` : "")
  );
}

/**
 * As in "Dec 24", or "" for today.
 * @param {number} time
 */
export function dayOf(time) {
  const day = new Date(time).toDateString();
  return day === new Date().toDateString() ? "" : day.slice(4, 10);
}

/** @param {{ start: number, end: number }} range */
export function timeRange({ start, end }) {
  const digits = end - start < 10_000 ? 1 : 0;
  return `${timeOfDay(start, digits)} – ${timeOfDay(end, digits)}`;
}

/** @param {string} text */
export const sentence = (text) =>
  text.charAt(0).toUpperCase() + text.slice(1).replace(/\.?\s*$/, ".");

/**
 * Fits a function's name into so many characters. Its outer namespaces give way first.
 * @param {string} name
 * @param {number} room
 */
export function shorten(name, room) {
  while (name.length > room) {
    const qualifier = /^[\w+`<>$\\/-]+(\.|::)(?=[^.])/.exec(name);
    if (!qualifier) return `${name.slice(0, Math.max(room - 1, 0))}…`;
    name = name.slice(qualifier[0].length);
  }
  return name;
}

/**
 * The least of 1, 2 or 5 times a power of ten that is at least `least`.
 * @param {number} least
 */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}
