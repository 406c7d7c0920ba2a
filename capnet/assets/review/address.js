// The search, the order and the open photo live in the address, for Back and for a reload.

import { $ } from "./dom.js";
import { moveTo } from "./grid.js";
import { DEFAULT_VIEW, list, onChange, state } from "./store.js";
import { openViewer, saveTyped } from "./viewer.js";

const SCROLL_MS = 200;
const viewer = $("viewer");
let isFollowing = true; // while the page is being made to fit the address, and not the reverse
let scrollTimer;

function inAddress() {
  const given = new URLSearchParams(location.search);
  const view = Object.entries(DEFAULT_VIEW).map(([key, usual]) => [key, given.get(key) ?? usual]);
  return { view: Object.fromEntries(view), photo: given.get("photo") };
}

const isSameView = (a, b) => Object.keys(DEFAULT_VIEW).every((key) => a[key] === b[key]);

function write() {
  if (isFollowing) return;
  const was = inAddress();
  const photo = viewer.open ? (state.ids[state.current] ?? null) : null;
  const isNewView = !isSameView(was.view, state.view);
  if (!isNewView && photo === was.photo) return;
  if (!isNewView && !photo && history.state?.wasOpenedHere) {
    isFollowing = true;
    return history.back();
  }
  const set = Object.entries(state.view).filter(([key, value]) => value !== DEFAULT_VIEW[key]);
  const query = new URLSearchParams(photo ? [...set, ["photo", photo]] : set).toString();
  const address = `${location.origin}/${query && "?"}${query}`;
  const opens = Boolean(photo) && !was.photo;
  if (isNewView || opens) history.pushState({ wasOpenedHere: opens }, "", address);
  else history.replaceState(history.state, "", address);
}

/** Resolves once the page shows what the address says. */
export async function followAddress() {
  const closedByItself = isFollowing && state.listedAt;
  const { view, photo } = inAddress();
  const top = history.state?.top ?? 0;
  if (!closedByItself) {
    isFollowing = true;
    saveTyped();
    if (!photo) viewer.close();
    if (!state.listedAt || !isSameView(view, state.view)) {
      for (const [id, value] of Object.entries(view)) $(id).value = value;
      await list(view);
      scrollTo(0, top);
    }
    if (state.ids.includes(photo)) {
      moveTo(state.ids.indexOf(photo));
      openViewer();
    }
  }
  isFollowing = false;
  write();
}

history.scrollRestoration = "manual";
addEventListener("popstate", followAddress);
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  const note = () => history.replaceState({ ...history.state, top: scrollY }, "");
  scrollTimer = setTimeout(note, SCROLL_MS);
});
onChange(write);
