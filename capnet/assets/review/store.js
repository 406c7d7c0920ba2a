// What the page knows of the folder, and keeping that in step with the server.

export const DEFAULT_VIEW = { query: "", show: "all", order: "name" };

export const state = {
  status: null,
  isOffline: false,
  ids: [], // the photos listed. They keep their places until the person asks for another list
  view: { ...DEFAULT_VIEW },
  isListing: true,
  listError: "",
  listedAt: null, // the status when that list was made
  cards: new Map(),
  current: 0, // a place in `ids`
  selected: new Map(), // each photo's card, as it was when it was selected
  onScreen: [],
  typingIn: null, // this photo's card is not refreshed, so that a change under it is a conflict
  writes: 0,
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);
export const changed = () => listeners.forEach((listener) => listener());

export const currentCard = () => state.cards.get(state.ids[state.current]);

export function pictureOf(card, size) {
  return `/review/photos/${card.id}/${size}.jpg?content=${card.content}`;
}

/** Rejects with an error whose message is for the person, and whose `reply` is the server's. */
export async function ask(method, path, body) {
  let response, reply;
  try {
    // From the origin, because fetch refuses an address that the page's own gives a password.
    response = await fetch(`${location.origin}/review/${path}`, {
      method,
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      keepalive: method === "PUT", // a save outlives the page
    });
    reply = await response.json();
  } catch {
    throw new Error("the server does not answer");
  }
  if (response.ok) return reply;
  throw Object.assign(new Error(reply.error), { reply, status: response.status });
}

let latestList = 0;

/** With `keepPlace`, the same view is brought up to date around the current photo. */
export async function list(view, keepPlace = false) {
  const number = ++latestList;
  Object.assign(state.view, view);
  state.isListing = true;
  changed();
  const listedAt = state.status;
  let ids = keepPlace ? state.ids : [];
  let listError = "";
  try {
    ids = await ask("GET", `photos?${new URLSearchParams(state.view)}`);
  } catch (error) {
    listError = error.message;
  }
  if (number !== latestList) return;
  const place = ids.indexOf(state.ids[state.current]);
  const nearest = Math.max(0, Math.min(state.current, ids.length - 1));
  const current = !keepPlace ? 0 : place < 0 ? nearest : place;
  Object.assign(state, { ids, current, listError, listedAt, isListing: false });
  if (!keepPlace) scrollTo(0, 0);
  changed();
}

let isFetchingCards = false;
let cardsAt = null; // the server's revision when the cards on screen were last fetched

/** One request at a time, so that a fast scroll asks only for where it has got to. */
export async function fetchCards() {
  if (isFetchingCards || !state.onScreen.length) return;
  isFetchingCards = true;
  const { onScreen, writes, status } = state;
  try {
    let isWhole = true;
    for (const card of await ask("GET", `cards?ids=${onScreen.slice(0, 200)}`)) {
      const mayBeOutdated = writes !== state.writes || card.id === state.typingIn;
      if (!mayBeOutdated || !state.cards.has(card.id)) state.cards.set(card.id, card);
      else isWhole = false;
    }
    cardsAt = isWhole ? status?.revision : null;
    changed();
  } catch {
    // The next poll reports it, and tries again.
  }
  isFetchingCards = false;
  if (onScreen !== state.onScreen) fetchCards();
}

export function setOnScreen(ids) {
  if (ids.join() === state.onScreen.join()) return;
  state.onScreen = ids;
  fetchCards();
}

export async function fetchStatus() {
  try {
    state.status = await ask("GET", "status");
    state.isOffline = false;
  } catch {
    state.isOffline = true;
  }
  changed();
}

export async function poll() {
  if (!document.hidden || !state.status) {
    await fetchStatus();
    if (state.status?.revision !== cardsAt) await fetchCards();
    const isOutdated = state.status && state.status.listing !== state.listedAt?.listing;
    if (isOutdated && !document.querySelector("dialog[open]")) await list({}, true);
  }
  setTimeout(poll, state.status?.pending ? 500 : 1000);
}

export function toggleSelected(id) {
  if (!state.selected.delete(id)) state.selected.set(id, state.cards.get(id));
  changed();
}

export function clearSelected() {
  state.selected.clear();
  changed();
}
