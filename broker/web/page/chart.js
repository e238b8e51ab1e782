// Draws the timeline: for each cluster how full it is and its jobs' parts, with each job's parts joined.
import { conditionOf } from "./clusters.js";
import { byId, render, svg } from "./dom.js";
import { hasEnded } from "./job-times.js";
import { timeText, zoneOffset } from "./times.js";

/**
 * @typedef {object} Scene
 * @property {number} now
 * @property {Cluster[]} clusters
 * @property {Interval[]} windows
 * @property {Map<string, number>} rows  The most that each cluster has had. It keeps them, so that the page stays still.
 */

// Heights and widths, in pixels.
const AXIS = 32;
const NAME = 22;
const LEVELS = 16;
const ROW = 18;
const BAR = 16;
const NARROWEST_BAR = 5;
const LETTER = 6.4;
const TICK_DISTANCE = 84;

const DAY = 86400;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

// With more jobs than these, their bands and then their lines would hide everything else.
const MOST_BANDS = 40;
const MOST_LINES = 300;

class Chart {
  /** @param {Timeline} timeline @param {Scene} scene @param {number} width */
  constructor(timeline, scene, width) {
    this.timeline = timeline;
    this.scene = scene;
    this.width = width;
    /** @type {number[]} */
    this.tops = [AXIS];
    for (const { cluster, rows } of timeline.lanes) {
      const most = Math.max(rows, scene.rows.get(cluster) ?? 1);
      scene.rows.set(cluster, most);
      this.tops.push(this.height + NAME + LEVELS + 4 + most * ROW);
    }
  }

  get height() {
    return this.tops[this.tops.length - 1];
  }

  /** @param {number} time */
  x(time) {
    const { start, end } = this.timeline;
    return Math.round(Math.min(Math.max((time - start) / (end - start), 0), 1) * this.width);
  }

  /** @param {Interval} interval @param {number} narrowest */
  extent({ start, end }, narrowest = 0) {
    const x = Math.min(this.x(start), this.width - narrowest);
    return { x, width: Math.max(this.x(end ?? Infinity) - x, narrowest) };
  }

  // They fall on round times of the chosen zone.
  ticks() {
    const { start, end } = this.timeline;
    const least = ((end - start) * TICK_DISTANCE) / Math.max(this.width, TICK_DISTANCE);
    const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
    /** @type {Child[]} */
    const ticks = [];
    for (let clock = Math.floor((start + zoneOffset(start)) / step) * step; ; clock += step) {
      const time = clock - zoneOffset(clock - zoneOffset(start));
      if (time >= end) break;
      if (time < start) continue;
      const [date, hour] = timeText(time).split(" ");
      const x = this.x(time);
      const fits = x + date.length * LETTER < this.width;
      ticks.push(
        svg("path", { class: "tick", d: `M${x} 2V${this.height}` }),
        fits && svg("text", { class: "axis", x: x + 4, y: 12 }, date),
        fits &&
          step < DAY &&
          svg("text", { class: "axis", x: x + 4, y: 26 }, hour.slice(0, step < 60 ? 8 : 5)),
      );
    }
    return svg("g", {}, ...ticks);
  }

  // The shares are stacked, so each area is drawn up to its own top, and the later ones cover it.
  /** @param {Lane} lane @param {number} index */
  levels({ booked, drained, site }, index) {
    const top = this.tops[index] + NAME;
    /** @type {(name: string, shares: number[][]) => Element} */
    const area = (name, shares) => {
      const steps = booked.map((_, column) => {
        const percent = Math.min(
          shares.reduce((sum, share) => sum + share[column], 0),
          100,
        );
        const right = Math.round(((column + 1) * this.width) / booked.length);
        return `V${(top + LEVELS * (1 - percent / 100)).toFixed(1)}H${right}`;
      });
      return svg("path", { class: name, d: `M0 ${top + LEVELS}${steps.join("")}V${top + LEVELS}Z` });
    };
    return svg(
      "g",
      {},
      svg("rect", { class: "free", y: top, width: this.width, height: LEVELS }),
      area("booked", [drained, site, booked]),
      area("site", [drained, site]),
      area("drained", [drained]),
    );
  }

  /** @param {Lane} lane @param {number} index */
  heading({ cluster: name, hidden }, index) {
    const cluster = this.scene.clusters.find((each) => each.name === name);
    const condition = cluster ? conditionOf(cluster) : "up";
    const y = this.tops[index] + NAME;
    const outage = this.extent({ start: cluster?.last_heard ?? 0, end: null });
    return svg(
      "g",
      {},
      condition === "down" && svg("rect", { class: "down", ...outage, y, height: this.tops[index + 1] - y }),
      svg(
        "text",
        { class: "label", y: y - 5 },
        svg("tspan", { class: "name" }, name),
        condition !== "up" && svg("tspan", { class: "alarm", dx: 8 }, condition),
        hidden > 0 &&
          svg(
            "tspan",
            { class: "note", dx: 8 },
            `${hidden.toLocaleString("en")} not drawn; filter to see more`,
          ),
      ),
    );
  }

  /** @param {Bar} bar */
  box(bar) {
    return { ...this.extent(bar, NARROWEST_BAR), y: this.tops[bar.lane] + NAME + LEVELS + 4 + bar.row * ROW };
  }

  // A band from each part to the one on the next cluster, with a line along their starts.
  /** @param {Timeline["jobs"][0]} job */
  joint(job) {
    const bars = job.bars.toSorted((one, other) => one.lane - other.lane || one.row - other.row);
    const links = bars
      .slice(1)
      .flatMap((lower, index) =>
        bars[index].lane === lower.lane ? [] : [[this.box(bars[index]), this.box(lower)]],
      );
    const edges = links.map(([upper, lower]) => `M${upper.x + 1} ${upper.y + BAR}L${lower.x + 1} ${lower.y}`);
    const bands = links.map(
      ([upper, lower], index) =>
        `${edges[index]}h${lower.width - 2}L${upper.x + upper.width - 1} ${upper.y + BAR}Z`,
    );
    return (
      links.length > 0 &&
      svg(
        "g",
        { "data-key": job.id, class: "joint" },
        svg("path", { d: bands.join(""), fill: colourOf(job.id, 70) }),
        svg("path", { d: edges.join(""), stroke: colourOf(job.id, 42) }),
      )
    );
  }

  // The list of jobs is the keyboard's way to them, so these links are not stops for the Tab key.
  /** @param {Timeline["jobs"][0]} job */
  bars(job) {
    const parts = job.bars.map((bar) => {
      const { x, y, width } = this.box(bar);
      const kinds = {
        ended: hasEnded(bar),
        failed: ["failed", "timeout"].includes(bar.state),
        estimated: bar.estimated,
      };
      const classes = Object.entries(kinds).flatMap(([name, holds]) => (holds ? [name] : []));
      const labels = [
        `${job.id} ${job.name ?? ""} · ${bar.part}`,
        `${job.id} ${job.name ?? bar.part}`,
        String(job.id),
      ];
      const label = labels.find((text) => text.length * LETTER < width - 6);
      const times = `${bar.estimated ? "about " : ""}${timeText(bar.start)} to ${timeText(bar.end)}`;
      return svg(
        "g",
        {},
        svg(
          "title",
          {},
          `Job ${job.id} ${job.name ?? ""}, of ${job.user}\nPart ${bar.part}, ${bar.state}\n${times}`,
        ),
        svg("rect", {
          class: ["bar", ...classes].join(" "),
          x,
          y,
          width,
          height: BAR,
          rx: 3,
          fill: colourOf(job.id, 70),
        }),
        label && svg("text", { x: x + 4, y: y + 12 }, label),
      );
    });
    return svg("a", { "data-key": job.id, href: `#${job.id}`, tabindex: -1 }, ...parts);
  }

  overlay() {
    const { start, end, lanes } = this.timeline;
    const { now, windows } = this.scene;
    const inSight = windows.filter((window) => window.start < end && (window.end ?? Infinity) > start);
    return svg(
      "g",
      { class: "overlay" },
      svg(
        "g",
        {},
        ...inSight.map((window) =>
          svg("rect", { class: "window", ...this.extent(window, 2), y: AXIS, height: this.height - AXIS }),
        ),
      ),
      svg("g", {}, ...lanes.map((lane, index) => this.heading(lane, index))),
      start < now && now < end && svg("path", { class: "now", d: `M${this.x(now)} ${AXIS}V${this.height}` }),
    );
  }
}

/**
 * Steps of the golden angle keep the hues of neighbouring ids apart.
 * @type {(job: number, lightness: number) => string}
 */
const colourOf = (job, lightness) => `hsl(${Math.round(job * 137.508) % 360} 62% ${lightness}%)`;

/**
 * Returns a function that makes some jobs stand out, which is quick however many there are.
 * @type {(box: Element, timeline: Timeline, scene: Scene) => (ids: string[]) => void}
 */
export function drawChart(box, timeline, scene) {
  const chart = new Chart(timeline, scene, box.clientWidth);
  const jobs = timeline.jobs.toSorted((one, other) => one.id - other.id);
  render(
    box,
    svg(
      "svg",
      { width: "100%", height: chart.height + 2, "aria-label": "Each cluster's jobs against time" },
      svg(
        "pattern",
        { id: "hatch", width: 7, height: 7, patternUnits: "userSpaceOnUse" },
        svg("path", { d: "M0 7L7 0" }),
      ),
      chart.ticks(),
      svg(
        "g",
        { class: jobs.length > MOST_BANDS && "crowded" },
        ...(jobs.length > MOST_LINES ? [] : jobs).map((job) => chart.joint(job)),
      ),
      svg("g", {}, ...timeline.lanes.map((lane, index) => chart.levels(lane, index))),
      svg("g", {}, ...jobs.map((job) => chart.bars(job))),
      chart.overlay(),
      svg("g", { id: "chosen", class: "overlay" }),
    ),
  );
  return (ids) => {
    const chosen = jobs.filter(({ id }) => ids.includes(String(id)));
    const outlines = chosen.flatMap(({ bars }) =>
      bars.map((bar) => svg("rect", { ...chart.box(bar), height: BAR, rx: 3 })),
    );
    render(byId("chosen"), ...chosen.map((job) => chart.joint(job)), ...outlines);
  };
}
