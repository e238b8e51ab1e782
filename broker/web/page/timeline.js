// The timeline's span and controls. chart.js draws it.
import { ask, repeat } from "./broker.js";
import { drawChart } from "./chart.js";
import { byId, closestTo, on, render } from "./dom.js";
import { durationText, zone } from "./times.js";
import { change, jobFilter, view } from "./view.js";

const USUAL_SPAN = 6 * 3600;
const SHORTEST_SPAN = 20;
const LONGEST_SPAN = 512 * 86400;
const LATEST_TIME = 2e11;
const PIXELS_A_COLUMN = 5;

/** @type {import("./chart.js").Scene} */
const scene = { now: 0, clusters: [], windows: [], rows: new Map() };
/** @type {Timeline | null} */
let timeline = null;
/** @type {ReturnType<typeof drawChart> | null} */
let highlight = null;
let pointedAt = "";
let drawnView = "";

/** @type {(value: number, least: number, most: number) => number} */
const within = (value, least, most) => Math.round(Math.min(Math.max(value, least), most));

const span = () => within(Number(view().span) || USUAL_SPAN, SHORTEST_SPAN, LONGEST_SPAN);

// Unless the reader has moved it, the middle is the present. It goes on in steps, so that bars stay still.
function middle() {
  const step = span() / 60;
  return within(Number(view().middle) || Math.round(scene.now / step) * step, span(), LATEST_TIME);
}

function draw() {
  if (!timeline) return;
  highlight = drawChart(byId("timeline"), timeline, scene);
  highlight([view().job, pointedAt]);
  const isFiltered = Object.entries(jobFilter()).some(([name, value]) => name !== "all" && value);
  const notes = [
    `${durationText(timeline.end - timeline.start)} wide, in ${zone()}`,
    isFiltered && "only the jobs that match the filter below",
    timeline.partial && "too many jobs to count them all, so zoom in",
  ];
  render(byId("timeline-note"), notes.filter(Boolean).join(" · "));
}

export const refreshTimeline = repeat(async (isLatest) => {
  if (byId("main").hidden) return;
  const query = {
    ...jobFilter(),
    span: span(),
    columns: Math.floor(byId("timeline").clientWidth / PIXELS_A_COLUMN),
  };
  const start = Math.round(middle() - span() / 2);
  // The list of jobs tells the reader when the broker does not answer.
  const fresh = await /** @type {Promise<Timeline>} */ (
    ask("timeline.json", { ...query, start, job: view().job })
  ).catch(() => null);
  if (!fresh || !isLatest()) return;
  const thisView = JSON.stringify([jobFilter(), span(), view().middle]);
  if (thisView !== drawnView) scene.rows.clear();
  [timeline, drawnView] = [fresh, thisView];
  draw();
});

/** @type {(changes: Partial<Pick<typeof scene, "now" | "clusters" | "windows">>) => void} */
export function updateTimeline(changes) {
  Object.assign(scene, changes);
  draw();
}

/** @type {(interval: Interval) => void} */
export function centreOn({ start, end }) {
  const length = Math.min((end ?? Infinity) - start, end ? Infinity : span() / 4);
  const isInSight = Math.abs(start - middle()) < span() * 0.4 && length > span() / 100;
  if (!isInSight)
    change({
      middle: String(Math.round(start + length / 2)),
      span: String(Math.max(Math.round(4 * length), 60)),
    });
  byId("timeline").scrollIntoView({ block: "nearest" });
}

export function setUpTimeline() {
  /** @type {(id: string, changes: () => Partial<import("./view.js").View>) => void} */
  const onClick = (id, changes) => on(id, "click", () => change(changes(), { replace: true }));
  onClick("earlier", () => ({ middle: String(Math.round(middle() - span() / 2)) }));
  onClick("later", () => ({ middle: String(Math.round(middle() + span() / 2)) }));
  onClick("present", () => ({ middle: "" }));
  onClick("zoom-in", () => ({ span: String(within(span() / 2, SHORTEST_SPAN, LONGEST_SPAN)) }));
  onClick("zoom-out", () => ({ span: String(within(span() * 2, SHORTEST_SPAN, LONGEST_SPAN)) }));
  for (const type of ["pointerover", "pointerleave"]) {
    on("timeline", type, (event) => {
      pointedAt = closestTo(event, "a")?.getAttribute("data-key") ?? "";
      highlight?.([view().job, pointedAt]);
    });
  }
  addEventListener("resize", draw);
}
