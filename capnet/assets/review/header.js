// The header with its search and filters, and the messages above the grid.

import { $, count, element, figure, setChildren, setText } from "./dom.js";
import { failures } from "./edits.js";
import { changed, list, onChange, state } from "./store.js";

const OFFLINE = "The server does not answer. Is capnet serve still running?";
const NOTHING = {
  all: "There are no photos in this folder.",
  open: "Every photo has been reviewed.",
  reviewed: "No photo has been reviewed yet.",
  problems: "No problems.",
};

const dismissed = new Set();

function draw() {
  const { status, view } = state;
  drawNotices([...(state.isOffline ? [OFFLINE] : []), ...(status?.notices ?? [])]);
  if (!status) return;
  document.title = `${status.folder} · capnet`;
  setText($("folder"), status.folder);
  setText($("summary"), summary(status));
  $("progress").hidden = !status.pending;
  $("progress").value = 1 - status.pending / Math.max(1, status.photos);
  $("undo").disabled = !status.canUndo;
  setText($("order").options[0], view.query ? "Best match first" : "By name");
  drawNote();
}

function summary({ photos, pending, reviewed, problems }) {
  const progress = `Captioned ${figure(photos - pending)} of ${figure(photos)}`;
  const parts = [pending ? progress : count(photos, "photo"), `${figure(reviewed)} reviewed`];
  if (problems + failures.size) parts.push(count(problems + failures.size, "problem"));
  return parts.map((part) => part.replaceAll(" ", "\u00a0")).join(" · ");
}

function drawNotices(notices) {
  for (const notice of dismissed) if (!notices.includes(notice)) dismissed.delete(notice);
  const shown = notices.filter((notice) => !dismissed.has(notice));
  const row = (notice) => {
    const onclick = () => {
      dismissed.add(notice);
      changed();
    };
    const button = element("button", { className: "icon", ariaLabel: "Dismiss", onclick }, "×");
    return element("div", { className: "notice" }, element("span", {}, notice), button);
  };
  setChildren($("notices"), shown, () => shown.map(row));
}

function drawNote() {
  const { view, listedAt, status, ids } = state;
  const dependsOnCaptions = view.query || view.order === "confidence" || view.show === "problems";
  const isBehind = dependsOnCaptions && !state.isListing && listedAt?.pending > status.pending;
  const words = isBehind ? "More photos have been captioned since this list was made." : note();
  $("note").classList.toggle("alone", !ids.length);
  setChildren($("note"), words, () => [
    ...(words ? [words] : []),
    ...(isBehind ? [element("button", { onclick: () => list({}) }, "Update")] : []),
  ]);
}

function note() {
  const { query, show } = state.view;
  if (state.isListing) return query ? "Searching…" : "";
  if (state.listError) return `Cannot show these photos: ${state.listError}`;
  if (!state.ids.length) return query ? `Nothing found for “${query}”.` : NOTHING[show];
  return query ? `The photos that best fit “${query}”` : "";
}

export function toggleOrder() {
  $("order").value = state.view.order === "name" ? "confidence" : "name";
  return list({ order: $("order").value });
}

$("query").addEventListener("input", () => {
  if (!$("query").value && state.view.query) list({ query: "" });
});
$("show").onchange = () => list({ show: $("show").value });
$("order").onchange = () => list({ order: $("order").value });
onChange(draw);
