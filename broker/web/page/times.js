// Writes every time in the one zone that the reader has chosen.
import { html } from "./dom.js";
import { view } from "./view.js";

export const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/** @type {(zone: string) => Intl.DateTimeFormat} */
function formatFor(zone) {
  try {
    // Swedish writes dates as ISO 8601 does.
    const format =
      formats.get(zone) ??
      new Intl.DateTimeFormat("sv", { timeZone: zone, dateStyle: "short", timeStyle: "medium" });
    formats.set(zone, format);
    return format;
  } catch {
    return formatFor("UTC");
  }
}

const chosenFormat = () => formatFor(view().zone || OWN_ZONE);

/** @type {() => string} */
export const zone = () => chosenFormat().resolvedOptions().timeZone;

/**
 * As in "2027-01-05 08:00:00".
 * @type {(time: number) => string}
 */
export const timeText = (time) => chosenFormat().format(time * 1000);

/** @type {(time: number) => Element} */
export const timeElement = (time) =>
  html("time", { datetime: new Date(time * 1000).toISOString() }, timeText(time));

/**
 * How far the zone's clocks are ahead of UTC at that time, in seconds.
 * @type {(time: number) => number}
 */
export const zoneOffset = (time) =>
  Date.parse(`${timeText(time).replace(" ", "T")}Z`) / 1000 - Math.floor(time);

/**
 * The broker's sentences have their times in UTC.
 * @type {(sentence: string | null) => string}
 */
export const inZone = (sentence) =>
  (sentence ?? "").replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, (time) =>
    Date.parse(time) ? timeText(Date.parse(time) / 1000) : time,
  );

/** @type {(seconds: number) => string} */
export function durationText(seconds) {
  const counts = {
    d: seconds / 86400,
    h: (seconds % 86400) / 3600,
    m: (seconds % 3600) / 60,
    s: seconds % 60,
  };
  const pieces = Object.entries(counts).filter(([, count]) => count >= 1);
  return pieces.map(([unit, count]) => Math.floor(count) + unit).join("") || "0s";
}
