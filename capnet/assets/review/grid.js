// The grid of photos. Only the rows on screen, and a few around them, are in the page.

import { $, setText, showConfidence } from "./dom.js";
import { accept, canAccept, failures } from "./edits.js";
import { changed, onChange, pictureOf, setOnScreen, state, toggleSelected } from "./store.js";
import { openViewer } from "./viewer.js";

const SPARE_ROWS = 2;
const SETTLE_MS = 80; // a card that is scrolled past sooner than this never asks for its picture

const grid = $("grid");
const nodes = new Map(); // by photo
const filledWith = new WeakMap();
export const layout = { columns: 1, across: 0, down: 0 };

function measure() {
  const style = getComputedStyle(grid);
  const [least, gap, below] = ["--least-width", "--gap", "--below-picture"].map((name) =>
    parseFloat(style.getPropertyValue(name)),
  );
  const columns = Math.max(1, Math.floor((grid.clientWidth + gap) / (least + gap)));
  const across = (grid.clientWidth + gap) / columns;
  const height = Math.round(0.75 * (across - gap) + below);
  Object.assign(layout, { columns, across, down: height + gap });
  grid.style.setProperty("--width", `${across - gap}px`);
  grid.style.setProperty("--height", `${height}px`);
}

function placesOnScreen() {
  const { columns, down } = layout;
  const top = -grid.getBoundingClientRect().top;
  const first = Math.max(0, Math.floor(top / down) - SPARE_ROWS) * columns;
  const end = (Math.ceil((top + innerHeight) / down) + SPARE_ROWS) * columns;
  const length = Math.min(end, state.ids.length) - first;
  return Array.from({ length }, (_, offset) => first + offset);
}

function draw() {
  const { ids, current } = state;
  grid.style.height = `${Math.ceil(ids.length / layout.columns) * layout.down}px`;
  grid.classList.toggle("selecting", state.selected.size > 0);
  // The current card stays wherever it is, to keep the keyboard's focus.
  const places = new Set([current, ...placesOnScreen()].filter((place) => place in ids));
  const wanted = new Set([...places].map((place) => ids[place]));
  for (const [id, node] of nodes) {
    if (wanted.has(id)) continue;
    node.querySelector("img").removeAttribute("src"); // stops its download
    node.remove();
    nodes.delete(id);
  }
  for (const place of places) fill(nodes.get(ids[place]) ?? create(ids[place]), place);
  setOnScreen([...wanted]);
}

function create(id) {
  const node = $("card").content.firstElementChild.cloneNode(true);
  const image = node.querySelector("img");
  node.dataset.id = id;
  image.onload = () => image.classList.add("loaded");
  nodes.set(id, node);
  grid.append(node);
  return node;
}

function fill(node, place) {
  const { id } = node.dataset;
  const [card, failure] = [state.cards.get(id), failures.get(id)];
  const isSelected = state.selected.has(id);
  const shown = [card, failure, isSelected, place, place === state.current, state.ids.length, layout];
  const key = JSON.stringify(shown);
  if (filledWith.get(node) === key) return; // most cards, on every frame of a scroll
  filledWith.set(node, key);
  const [x, y] = [place % layout.columns, Math.floor(place / layout.columns)];
  node.style.transform = `translate(${x * layout.across}px, ${y * layout.down}px)`;
  node.ariaPosInSet = place + 1;
  node.ariaSetSize = state.ids.length;
  for (const control of node.querySelectorAll("button, input")) {
    control.tabIndex = place === state.current ? 0 : -1;
  }
  const part = (name) => node.querySelector(name);
  const problem = failure?.cause ?? card?.problem;
  const isOpen = canAccept(card) && !card.reviewed && !problem;
  node.classList.toggle("selected", isSelected);
  node.classList.toggle("waiting", !card?.text && !problem);
  node.classList.toggle("troubled", Boolean(problem));
  node.classList.toggle("unreadable", Boolean(card?.unreadable));
  setText(part(".text"), problem || card?.text || (card?.reviewed ? "No caption" : "Captioning…"));
  setText(part(".tags"), problem ? "" : (card?.keywords.join(" · ") ?? ""));
  setText(part("bdi"), card?.name.split(/[/\\]/).at(-1) ?? "");
  setText(part(".badge"), badge(card, problem));
  part(".name").title = part(".picture").dataset.name = card?.name ?? "";
  part(".accept").hidden = !isOpen;
  part(".select").hidden = !card || Boolean(card.unreadable) || !state.status.canTeach;
  part("input").checked = isSelected;
  part("input").ariaLabel = `Select ${card?.name}`;
  showConfidence(part(".confidence"), (isOpen ? card.confidence : null) ?? undefined);
  if (card && !card.unreadable) loadPicture(part("img"), pictureOf(card, "small"));
}

function badge(card, problem) {
  if (card?.unreadable) return "Unreadable";
  if (problem) return failures.has(card?.id) ? "Not saved" : "Problem";
  return card?.reviewed ? "✓ Reviewed" : "";
}

function loadPicture(image, address) {
  if (image.dataset.address === address) return;
  image.dataset.address = address;
  image.classList.remove("loaded"); // the old picture must not stand over the new caption
  setTimeout(() => image.isConnected && (image.src = address), SETTLE_MS);
}

export function moveTo(place) {
  if (!state.ids.length) return;
  state.current = Math.max(0, Math.min(state.ids.length - 1, place));
  changed();
  const node = nodes.get(state.ids[state.current]);
  node.scrollIntoView({ block: "nearest" });
  if (!$("viewer").open) node.querySelector(".open").focus({ preventScroll: true });
}

/** After scrolling far, the keys go on from the screen and not from where they were left. */
export function isCurrentOnScreen() {
  const box = nodes.get(state.ids[state.current])?.getBoundingClientRect();
  return Boolean(box) && box.bottom > 0 && box.top < innerHeight;
}

export function firstOnScreen() {
  const covered = Math.max(0, document.querySelector("header").getBoundingClientRect().bottom);
  const above = covered - grid.getBoundingClientRect().top;
  return Math.max(0, Math.ceil(above / layout.down)) * layout.columns;
}

grid.addEventListener("click", ({ target }) => {
  const id = target.closest(".card")?.dataset.id;
  if (!id) return;
  state.current = state.ids.indexOf(id);
  if (target.closest(".open")) openViewer();
  else if (target.matches("input")) toggleSelected(id);
  else if (target.matches(".accept")) {
    accept(id);
    nodes.get(id).querySelector(".open").focus({ preventScroll: true }); // the button will go
  }
});

measure();
onChange(draw);
addEventListener("scroll", draw, { passive: true });
addEventListener("resize", () => {
  measure();
  draw();
});
