// Keeps asking the cell for its state, and says so when it gets no answer.

import { byId, show } from "./dom.js";
import { layOut } from "./state.js";
import { Timeline } from "./timeline.js";

const PAUSE_MS = 200;
const PATIENCE_MS = 3000;

async function get(path) {
  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), PATIENCE_MS);
  try {
    const response = await fetch(path, { signal: giveUp.signal }).catch(() => {
      throw new Error("the controller does not answer");
    });
    if (!response.ok) throw new Error((await response.text()).trim());
    return await response.json();
  } finally {
    clearTimeout(timer);
  }
}

let view = null;
let heard = null;

async function refresh() {
  const state = await get("state.json");
  if (view?.cell.instance !== state.instance) {
    const cell = await get("cell.json");
    view = { cell, update: layOut(cell), timeline: new Timeline(cell) };
    return;
  }
  view.update(state);
  heard = new Date();
  await view.timeline.update(state, get);
  byId("lost").hidden = true;
  document.body.classList.remove("lost");
}

function lose(error) {
  const since = heard ? ` What you see is from ${heard.toLocaleString()}.` : "";
  show(byId("lost-why"), `Cause: ${error.message}.${since}`);
  show(byId("state"), "Unknown", "");
  document.title = `No contact · ${view?.cell.name ?? "uniflow"}`;
  byId("lost").hidden = false;
  document.body.classList.add("lost");
}

// One request at a time, so a slow link or tablet gets fewer updates instead of a backlog.
async function keepUp() {
  await refresh().catch(lose);
  setTimeout(keepUp, PAUSE_MS);
}

keepUp();
