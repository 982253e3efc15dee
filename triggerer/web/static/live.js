// Loads the page, keeps it fresh, and says so whenever it is not.

import { one } from "./dom.js";
import { patch } from "./patch.js";
import { showSelection } from "./selection.js";
import { fetchPage, hasSession } from "./session.js";

const REFRESH_MS = 2000;
const LATE_MS = 3000;
const SILENT = "Not live: no answer from the service";
let dueAt = Infinity;  // Of the next answer. A timer looks at this, since a request that hangs says nothing.
let trouble = "";
let latest = 0;

function showLiveness() {
  const text = performance.now() > dueAt + LATE_MS ? SILENT : trouble || "Live";
  const live = one("#live");
  if (live.textContent !== text) live.textContent = text;
  live.classList.toggle("stale", text !== "Live");
}

// A narrow screen has no room for columns, so each cell carries its heading.
function labelCells(page) {
  for (const cell of page.querySelectorAll("td")) {
    const heading = cell.closest("table").tHead?.rows[0].cells[cell.cellIndex];
    cell.dataset.label = heading?.querySelector("*") ? "" : (heading?.textContent ?? "");
  }
}

function replaceBody(page) {
  document.title = page.title;
  document.body.replaceWith(page.body);
  one(".graph .failed")?.scrollIntoView({ block: "nearest", inline: "center" });
}

// `asked` is for what the reader has just done, which matters more than text that is selected.
export async function showPage(asked = false) {
  const turn = ++latest;
  const answer = await fetchPage().catch(() => null);
  if (turn !== latest) return;  // It may be from before an action.
  trouble = answer ? "" : SILENT;
  dueAt = Infinity;
  if (answer) {
    const { ok, page } = answer;
    const [shown, fresh] = [one("main"), page.querySelector("main")];
    labelCells(page);
    if (!ok) trouble = `Not live: ${page.querySelector("h1").textContent.toLowerCase()}`;
    // What was last known is of more use than a refusal.
    if (!shown.hasAttribute("data-live") && (ok || shown.className !== fresh.className)) replaceBody(page);
    else if (ok && !asked && !getSelection().isCollapsed) trouble = "Paused while text is selected";
    else if (ok) patch(shown, fresh);
    showSelection();
  }
  showLiveness();
}

async function refresh() {
  const began = performance.now();
  if (hasSession() && !document.hidden) await showPage();
  // A page that is slow to make is asked for less often.
  const usual = Math.min(Math.max(REFRESH_MS, 10 * (performance.now() - began)), 15000);
  const pause = trouble ? REFRESH_MS : usual;
  if (!document.hidden) dueAt = performance.now() + pause;
  setTimeout(refresh, pause);
}

export function keepFresh() {
  dueAt = performance.now() + REFRESH_MS;
  setTimeout(refresh, REFRESH_MS);
  setInterval(() => hasSession() && showLiveness(), 500);
  document.addEventListener("visibilitychange", () => !document.hidden && hasSession() && showPage());
}
