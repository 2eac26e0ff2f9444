// Recent cycles: a lane for each flow, and the chain of steps that set the cycle time.

import { byId, duration, fill, make, show } from "./dom.js";

const REDRAW_MS = 900;
const CHAIN_ROWS = 9;

const percent = (part) => `${(100 * part).toFixed(3)}%`;
const place = (step) => `${step.flow}.${step.task}.${step.step}`;

export class Timeline {
  constructor(cell) {
    // Sequences come first, as they call the devices, and the one that cycles heads them.
    const rank = (flow) =>
      cell.cycle?.startsWith(`${flow.name}.`) ? 0 : flow.driver === "sequence" ? 1 : 2;
    this.flows = [...cell.flows].sort((a, b) => rank(a) - rank(b)).map((flow) => flow.name);
    this.hasCycle = cell.cycle !== null;
    this.choose("");
    byId("show-last").onclick = () => this.choose("");
    byId("show-live").onclick = () => this.choose("live");
  }

  choose(query) {
    this.query = query;
    this.drawn = null;
    show(byId("detail"), "");
  }

  async update(state, get) {
    const { query, drawn } = this;
    const outdated = drawn && (drawn.live || drawn.cycles !== state.counts.cycles);
    if (drawn && !(outdated && performance.now() - drawn.at > REDRAW_MS)) return;
    const data = await get(`timeline.json?${query}`);
    if (query !== this.query) return;
    this.drawn = { live: data.cycle === null, cycles: state.counts.cycles, at: performance.now() };
    // A chosen cycle stays on the screen after the cell has forgotten it.
    const forgotten = drawn && query.startsWith("cycle=") && query !== `cycle=${data.cycle}`;
    this.drawHistory(data, forgotten ? null : data.cycle);
    if (forgotten) return;
    this.drawTitle(data);
    this.drawLanes(data);
    this.drawChain(data);
  }

  drawTitle({ from, to, cycle, cycles }) {
    const isLast = this.query === "";
    const which = isLast ? "Last cycle" : `Cycle of run ${cycle}`;
    show(byId("window"), cycle === null ? "Last 30 seconds" : `${which}: ${duration(to - from)}`);
    byId("show-last").disabled = cycles.length === 0;
    byId("show-last").setAttribute("aria-pressed", cycle !== null && isLast);
    byId("show-live").setAttribute("aria-pressed", cycle === null);
  }

  drawHistory({ cycles, cycle_time }, chosen) {
    const times = cycles.map((cycle) => cycle.end - cycle.start);
    show(byId("cycle-time"), cycle_time === null ? "–" : duration(cycle_time));
    fill(byId("history"), [cycles, chosen], () =>
      cycles.map(({ run }, index) => {
        const column = make("i", "");
        column.style.height = percent(times[index] / Math.max(...times, 1e-6));
        const button = make("button", "", column);
        button.title = `Cycle of run ${run}: ${duration(times[index])}`;
        button.setAttribute("aria-pressed", run === chosen);
        button.onclick = () => this.choose(`cycle=${run}`);
        return button;
      }),
    );
  }

  drawLanes({ from, to, cycle, spans }) {
    // Within one view lanes only grow, so that what is below them stays still.
    if (this.isLive !== (cycle === null)) this.rows = new Map();
    this.isLive = cycle === null;
    const tracks = new Map();
    for (const span of spans) {
      if (!tracks.has(span.flow)) tracks.set(span.flow, make("div", "track"));
      tracks.get(span.flow).append(bar(span, from, to));
      this.rows.set(span.flow, Math.max(this.rows.get(span.flow) ?? 0, span.row + 1));
    }
    const lanes = this.flows.filter((flow) => this.rows.has(flow));
    const lane = (flow) => {
      const track = tracks.get(flow) ?? make("div", "track");
      track.style.setProperty("--rows", this.rows.get(flow));
      return make("div", "lane", make("span", "", flow), track);
    };
    if (lanes.length) byId("lanes").replaceChildren(axis(to - from, !cycle), ...lanes.map(lane));
    else byId("lanes").replaceChildren(make("p", "empty", "No task has run yet."));
  }

  drawChain({ chain, cycle_time }) {
    const totals = new Map();
    for (const link of chain) {
      const took = link.took + (totals.get(place(link))?.took ?? 0);
      totals.set(place(link), { ...link, took });
    }
    const links = [...totals.values()].sort((a, b) => b.took - a.took);
    const sum = (some) => some.reduce((total, link) => total + link.took, 0);
    const row = (name, took) => {
      const share = make("i", "");
      share.style.width = percent(Math.min(1, took / (links[0].took || 1)));
      const part = make("span", "part", `${Math.round((100 * took) / (sum(links) || 1))}%`);
      return make("li", "", make("span", "step", ...name), make("time", "", duration(took)), part, share);
    };
    const rows = links.slice(0, CHAIN_ROWS).map(({ flow, task, step, took }) => {
      const name = [make("span", "task", `${flow}.${task.split("/")[0]} › `), make("strong", "", step)];
      return row(name, took);
    });
    const rest = links.slice(CHAIN_ROWS);
    if (rest.length) {
      rows.push(row([`${rest.length} shorter steps`], sum(rest)));
      rows[CHAIN_ROWS].className = "rest";
    }
    let none = this.hasCycle ? "No cycle has ended yet." : "The cell file names no cycle task.";
    if (cycle_time !== null) none = "No whole cycle is on record. Raise monitor.recorder.events.";
    byId("chain").replaceChildren(...(rows.length ? rows : [make("li", "empty", none)]));
  }
}

function bar(span, from, to) {
  const kinds = { link: span.link, marked: span.marked, "timed-out": span.timed_out };
  const classes = Object.keys(kinds).filter((kind) => kinds[kind]);
  const element = make("div", ["span", ...classes].join(" "), make("span", "", span.step));
  const [start, end] = [Math.max(span.start, from), Math.min(span.end, to)];
  element.style.left = percent((start - from) / (to - from));
  element.style.width = percent((end - start) / (to - from));
  element.style.setProperty("--row", span.row);
  const note = span.timed_out ? ", timed out" : span.open ? " so far" : "";
  element.title = `${place(span)}: ${duration(span.end - span.start)}${note}`;
  // A tablet has no pointer to hover with.
  element.onclick = () => show(byId("detail"), element.title);
  return element;
}

// Round times from the start of a cycle, or back from now.
function axis(length, backwards) {
  const power = 10 ** Math.floor(Math.log10(length / 8));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => length / step <= 8);
  const track = make("div", "track");
  for (let count = 0; step > 0 && count * step < length * 0.94; count++) {
    const time = `${Number((count * step).toPrecision(6))} s`;
    const tick = make("span", "tick", backwards ? (count ? `−${time}` : "now") : time);
    tick.style[backwards ? "right" : "left"] = percent((count * step) / length);
    track.append(tick);
  }
  return make("div", backwards ? "lane axis backwards" : "lane axis", make("span", ""), track);
}
