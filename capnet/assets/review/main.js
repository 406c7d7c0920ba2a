// The actions that join the page's parts, and their keys.

import { followAddress } from "./address.js";
import { $, isSecondClick } from "./dom.js";
import * as edits from "./edits.js";
import { firstOnScreen, isCurrentOnScreen, layout, moveTo } from "./grid.js";
import { toggleOrder } from "./header.js";
import { openNames } from "./names.js";
import { clearSelected, currentCard, fetchStatus, list, poll, state, toggleSelected } from "./store.js";
import { dropTyped, openViewer, pick, saveTyped } from "./viewer.js";

const viewer = $("viewer");
const isField = (node) => node.matches("textarea, select, input:not([type=checkbox])");
const pickWhenOpen = (number) => [number, () => viewer.open && pick(number - 1)];

function step(by) {
  saveTyped();
  const place = state.current + by;
  moveTo(place in state.ids ? place : state.current);
}

/** A failed save keeps its photo in view. */
async function acceptAndGoOn() {
  const { id, content } = currentCard() ?? {};
  const knownFailure = edits.failures.get(id);
  saveTyped();
  await edits.finished();
  const card = state.cards.get(id);
  const hasJustFailed = edits.failures.has(id) && edits.failures.get(id) !== knownFailure;
  if (!card || hasJustFailed || !(card.reviewed || edits.canAccept(card))) return;
  if (!card.reviewed && !(await edits.accept(id, content))) return;
  const hasMovedOn = state.ids[state.current] !== id || isField(document.activeElement);
  if (hasMovedOn) return;
  if (state.current < state.ids.length - 1) step(1);
  else viewer.close();
}

/** Shows the photo that it changed, unless the person has gone elsewhere meanwhile. */
async function undo() {
  const from = state.current;
  const place = state.ids.indexOf(await edits.undo());
  if (place >= 0 && state.current === from) moveTo(place);
}

function select() {
  const card = currentCard();
  if (card && !card.unreadable && state.status.canTeach) toggleSelected(card.id);
}

const ON_PHOTO = {
  ArrowLeft: () => step(-1),
  ArrowRight: () => step(1),
  ArrowUp: () => step(viewer.open ? -1 : -layout.columns),
  ArrowDown: () => step(viewer.open ? 1 : layout.columns),
  Enter: () => (viewer.open ? acceptAndGoOn() : openViewer()),
  a: acceptAndGoOn,
  e: () => openViewer("text"),
  k: () => openViewer("keyword"),
  ...Object.fromEntries([1, 2, 3, 4, 5].map(pickWhenOpen)),
};
const ON_PHOTO_IN_GRID = { x: select };
const ANYWHERE = { u: undo, "?": () => $("help").showModal() };
const IN_GRID = {
  Home: () => moveTo(0),
  End: () => moveTo(state.ids.length - 1),
  Escape: clearSelected,
  "/": () => $("query").select(),
  n: openNames,
  s: async () => {
    await toggleOrder();
    moveTo(0);
  },
};

function actionFor(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey ? undo : null;
  if (key === "Enter" && event.repeat) return () => {}; // a held Enter presses a button once
  if (event.altKey || (key === "Enter" && event.target.matches("button"))) return null;
  if (event.repeat && !key.startsWith("Arrow")) return null; // a held key accepts one photo
  if (viewer.open) return ON_PHOTO[key] ?? ANYWHERE[key];
  const onPhoto = ON_PHOTO[key] ?? ON_PHOTO_IN_GRID[key];
  if (!onPhoto) return IN_GRID[key] ?? ANYWHERE[key];
  // The first key only shows where the keyboard is, so that nothing unseen is accepted.
  if (!isCurrentOnScreen()) return () => moveTo(firstOnScreen());
  return event.target.closest(".card") ? onPhoto : () => moveTo(state.current);
}

addEventListener("keydown", (event) => {
  if ($("help").open || $("names").open || event.isComposing) return;
  const inField = viewer.open && event.key === "Escape" ? dropTyped : null;
  const action = isField(event.target) ? inField : actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});

$("search").addEventListener("submit", async (event) => {
  event.preventDefault();
  await list({ query: $("query").value.trim() });
  moveTo(0);
});

for (const button of document.querySelectorAll("[data-close]")) {
  button.onclick = () => button.closest("dialog").close();
}

// The viewer's parts cover it, so only its backdrop is ever pressed.
viewer.addEventListener("pointerdown", (event) => {
  if (event.target === viewer && !isSecondClick(event)) viewer.close();
});
viewer.addEventListener("close", () => step(0));
addEventListener("beforeunload", (event) => {
  if (state.typingIn || edits.hasUnsaved()) event.preventDefault();
});
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("viewer-accept").onclick = () => {
  viewer.focus(); // on a phone, a tap leaves the focus in the field
  acceptAndGoOn();
};
$("undo").onclick = undo;
$("open-help").onclick = () => $("help").showModal();
await fetchStatus();
await followAddress();
poll();
