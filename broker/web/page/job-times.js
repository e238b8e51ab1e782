// When a job or a part starts and ends, told apart from what is only booked or estimated.
import { html } from "./dom.js";
import { timeElement } from "./times.js";

export const UNFINISHED = ["pending", "reserved", "starting", "running"];
export const STATES = [...UNFINISHED, "completed", "failed", "cancelled", "timeout", "preempted"];

/** @type {(subject: {state: string}) => boolean} */
export const hasEnded = ({ state }) => !UNFINISHED.includes(state);

/** @type {(subject: Job | Part) => Part[]} */
const partsOf = (subject) => ("parts" in subject ? subject.parts : [subject]);

/** @type {(subject: Job | Part) => boolean} */
const isEstimated = (subject) =>
  subject.state !== "running" &&
  !hasEnded(subject) &&
  partsOf(subject).some((part) => part.guarantee === "estimated");

/** @type {(time: number) => Element} */
const estimate = (time) =>
  html(
    "span",
    { class: "estimate", title: "Estimated: a site has promised no time" },
    "about ",
    timeElement(time),
  );

/** @type {(subject: Job | Part) => Child} */
export function startOf(subject) {
  if (hasEnded(subject) && partsOf(subject).every((part) => part.finished === null)) return "never ran";
  const start =
    subject.start ?? Math.max(...partsOf(subject).map((part) => part.placeholder?.estimated_start ?? 0));
  if (!start) return null;
  return isEstimated(subject) ? estimate(start) : timeElement(start);
}

/** @type {(subject: Job | Part) => Child} */
export function endOf(subject) {
  if (hasEnded(subject)) return subject.finished && timeElement(subject.finished);
  if (!subject.end) return null;
  return isEstimated(subject)
    ? estimate(subject.end)
    : html("span", { title: "Its booked end" }, "by ", timeElement(subject.end));
}
