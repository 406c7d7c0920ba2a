// Saving and undoing. Edits are sent one at a time, each on top of the one before.

import { toast } from "./dom.js";
import { ask, changed, fetchStatus, state } from "./store.js";

export const undoable = []; // the photo of each edit, oldest first
export const failures = new Map(); // by photo: the edit that was not saved, and why

let queue = Promise.resolve();
let unfinished = 0;

export const finished = () => queue;
export const hasUnsaved = () => unfinished > 0 || failures.size > 0;

function inTurn(job) {
  unfinished += 1;
  state.writes += 1;
  queue = queue.then(job).finally(() => {
    unfinished -= 1;
    state.writes += 1;
    changed();
    if (!unfinished) fetchStatus();
  });
  return queue;
}

/** `change` makes the new fields from the card as it is by then. Resolves to whether it saved. */
function save(id, change) {
  return inTurn(async () => {
    const before = state.cards.get(id);
    const { version, text, keywords } = before;
    const edit = { version, text, keywords, accept: false, ...change(before) };
    try {
      const { card } = await ask("PUT", `photos/${id}`, edit);
      state.cards.set(id, card);
      failures.delete(id);
      if (card.edits > before.edits) undoable.push(id);
      const kept = card.keywords.filter((k) => keywords.includes(k) && !edit.keywords.includes(k));
      if (kept.length) toast(`“${kept[0]}” stays: it is in the photo itself, or in a tag tree`);
      return true;
    } catch (error) {
      if (error.reply?.card) state.cards.set(id, error.reply.card);
      const isConflict = error.status === 409;
      failures.set(id, { ...edit, cause: error.message, change, isConflict });
      toast(`Not saved: ${error.message}`);
      return false;
    }
  });
}

export const canEdit = (card) => Boolean(card?.version);
export const canAccept = (card) => canEdit(card) && Boolean(card.text);

export const accept = (id) => save(id, () => ({ accept: true }));
export const setCaption = (id, text) => save(id, () => ({ text, accept: true }));

export function retry(id) {
  const { change, text, accept } = failures.get(id);
  return save(id, (card) => ({ ...(accept && { text }), ...change(card) }));
}

export function addKeywords(id, added) {
  return save(id, (card) => ({ keywords: [...card.keywords, ...added] }));
}

export function removeKeyword(id, removed) {
  return save(id, (card) => ({ keywords: card.keywords.filter((word) => word !== removed) }));
}

export function discard(id) {
  failures.delete(id);
  changed();
}

/** The last edit of `photo`, or of any. Resolves to the photo, if there was one. */
export function undo(photo) {
  return inTurn(async () => {
    const id = photo ?? undoable.at(-1);
    if (!id) return toast("Nothing to undo");
    let isOver = true;
    try {
      const { card } = await ask("POST", `photos/${id}/undo`);
      state.cards.set(id, card);
      toast(`Undid the last edit of ${card.name}`);
    } catch (error) {
      if (error.reply?.card) state.cards.set(id, error.reply.card);
      isOver = error.status === 404 || error.reply?.card?.edits === 0;
      toast(`Not undone: ${error.message}`);
    }
    if (isOver && undoable.includes(id)) undoable.splice(undoable.lastIndexOf(id), 1);
    return id;
  });
}
