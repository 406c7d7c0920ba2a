// Saving and undoing. Edits are sent one at a time, each on top of the one before.

import { toast } from "./dom.js";
import { ask, changed, fetchStatus, state } from "./store.js";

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

/**
 * `change` makes the new fields from the card as it is by then. `content` names the picture that
 * the person saw. Resolves to whether it saved.
 */
function save(id, change, content = state.cards.get(id).content) {
  return inTurn(async () => {
    const before = state.cards.get(id);
    const { version, text, keywords } = before;
    const fields = change(before);
    const edit = { content, version, text, keywords, accept: false, ...fields };
    // A typed caption that was not saved is kept until another replaces it, or it is discarded.
    const keepsFailure = failures.get(id)?.isTyped && !("text" in fields);
    try {
      const { card } = await ask("PUT", `photos/${id}`, edit);
      state.cards.set(id, card);
      if (!keepsFailure) failures.delete(id);
      const kept = card.keywords.filter((k) => keywords.includes(k) && !edit.keywords.includes(k));
      const stays = edit.text ? kept[0] : card.text;
      if (stays) toast(`“${stays}” stays: it is stored in the photo itself, or in another file`);
      return true;
    } catch (error) {
      if (error.reply?.card) state.cards.set(id, error.reply.card);
      const [isConflict, isTyped] = [error.status === 409, "text" in fields];
      const failure = { ...edit, cause: error.message, change, isConflict, isTyped };
      if (!keepsFailure) failures.set(id, failure);
      toast(`Not saved: ${error.message}`);
      return false;
    }
  });
}

export const canEdit = (card) => Boolean(card?.version && card.content);
export const canAccept = (card) => canEdit(card) && Boolean(card.text);

export const accept = (id, content) => save(id, () => ({ accept: true }), content);
/** With no text, it removes the caption. */
export const setCaption = (id, text) => save(id, () => ({ text, accept: true }));

export function retry(id) {
  const { change, text, accept, content } = failures.get(id);
  return save(id, (card) => ({ ...(accept && { text }), ...change(card) }), content);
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

/** The last edit of `photo`, or the last of all. Resolves to its photo, if it had one. */
export function undo(photo) {
  return inTurn(async () => {
    let card;
    try {
      ({ card } = await ask("POST", photo ? `photos/${photo}/undo` : "undo"));
      toast(card ? `Undid the last edit of ${card.name}` : "Undid the last change to the names");
    } catch (error) {
      card = error.reply?.card;
      toast(`Not undone: ${error.message}`);
    }
    if (card) state.cards.set(card.id, card);
    return card?.id;
  });
}
