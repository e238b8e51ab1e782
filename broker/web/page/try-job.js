// Finds the windows of a job that the reader types, and shows them on the timeline.
import { askToSignIn, caller, isSignInNeeded } from "./account.js";
import { ask, messageOf } from "./broker.js";
import { byId, control, html, on, render } from "./dom.js";
import { centreOn, updateTimeline } from "./timeline.js";
import { durationText, inZone, timeText, zoneOffset } from "./times.js";

const MOST_LISTED = 5;

/** @type {Windows | null} */
let found = null;

/**
 * Takes a date, a time of day or both, in the page's zone. Any other text is left as it is.
 * @type {(text: string) => string}
 */
function inUtc(text) {
  const [, date, time] = /^(\d{4}-\d\d-\d\d)?[ T]?(\d\d?:\d\d(?::\d\d)?)?$/.exec(text) ?? [];
  const day = date ?? timeText(Date.now() / 1000).split(" ")[0];
  const clock = Date.parse(`${day}T${(time ?? "00:00").replace(/^\d:/, "0$&")}Z`) / 1000;
  if (!clock || !(date || time)) return text;
  const utc = new Date((clock - zoneOffset(clock - zoneOffset(clock))) * 1000)
    .toISOString()
    .replace(".000", "");
  return date ? utc : utc.split("T")[1];
}

/**
 * The broker would read a time without a zone in its own.
 * @type {(job: string) => string}
 */
const withUtcTimes = (job) =>
  job.replace(/(?<=\b(?:start|not-before|deadline)"?: *["']?)\d[\d:T -]*\d(?=["']? *(?:[,}#]|$))/gm, inUtc);

/** @type {(windows: Windows) => string[]} */
function sentencesOf({ windows, held_back_by, alternatives }) {
  const lengthOf = (/** @type {Interval} */ { start, end }) =>
    end ? `for ${durationText(end - start)}` : "onwards";
  return [
    ...(windows.length ? [] : ["There is no window for this job."]),
    ...windows
      .slice(0, MOST_LISTED)
      .map((window) => `It fits from ${timeText(window.start)} ${lengthOf(window)}.`),
    ...(windows.length > MOST_LISTED ? [`There are ${windows.length - MOST_LISTED} later windows.`] : []),
    ...held_back_by.map(({ detail }) => `Held back: ${inZone(detail)}.`),
    ...alternatives.map(({ change, start }) => `Sooner: ${change} could start at ${timeText(start)}.`),
  ];
}

/** @type {(clusters: Cluster[]) => void} */
export function showTriedJob(clusters) {
  const parts = clusters
    .slice(0, 2)
    .map(({ name }) => `  - {cluster: "${name}", nodes: 1, command: hostname}`);
  const text = byId("try-text");
  text.textContent ||= parts.length ? ["duration: 1h", "parts:", ...parts].join("\n") : "";
  if (found)
    render(
      byId("try-result"),
      html("ul", {}, ...sentencesOf(found).map((sentence) => html("li", {}, sentence))),
    );
}

/** @type {(windows: Windows | null, message?: Child) => void} */
function setResult(windows, message) {
  found = windows;
  render(byId("try-result"), message);
  updateTimeline({ windows: found?.windows ?? [] });
  showTriedJob([]);
}

export function setUpTryJob() {
  on("try-clear", "click", () => setResult(null));
  on("try-form", "submit", async () => {
    if (!caller) return askToSignIn("Sign in to try a job.");
    setResult(null, "Asking the clusters…");
    try {
      setResult(
        await ask("v1/windows", {}, { method: "POST", body: withUtcTimes(control("try-text").value) }),
      );
      if (found?.windows.length) centreOn({ start: found.windows[0].start, end: null });
    } catch (error) {
      setResult(null, !isSignInNeeded(error) && html("p", { class: "error" }, inZone(messageOf(error))));
    }
  });
}
