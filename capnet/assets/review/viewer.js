// One photo, large, with its captions and keywords to edit.

import { $, element, figure, setChildren, setText, showConfidence } from "./dom.js";
import * as edits from "./edits.js";
import { changed, currentCard, onChange, pictureOf, state } from "./store.js";

const [viewer, text, keyword] = [$("viewer"), $("text"), $("keyword")];
let shownId = null;
let savingText = 0;

export function openViewer(field) {
  if (!state.ids.length) return;
  if (!viewer.open) {
    shownId = null;
    viewer.showModal();
  }
  changed();
  viewer.focus();
  if (!field) return;
  $(field).focus();
  $(field).setSelectionRange($(field).value.length, $(field).value.length);
}

function draw() {
  if (!viewer.open) return;
  const card = currentCard();
  const isAnother = shownId !== (card?.id ?? null);
  shownId = card?.id ?? null;
  if (isAnother) viewer.querySelector(".panel").scrollTop = 0;
  setText($("viewer-name"), card?.name ?? "Loading…");
  setText($("viewer-place"), `${figure(state.current + 1)} of ${figure(state.ids.length)}`);
  $("previous").disabled = state.current === 0;
  $("next").disabled = state.current === state.ids.length - 1;
  $("fields").hidden = !edits.canEdit(card);
  $("keyword-fields").hidden = !state.status.hasKeywords;
  keyword.disabled = !edits.canAccept(card) && !card?.reviewed;
  $("viewer-undo").disabled = !card?.edits;
  $("viewer-accept").disabled = keyword.disabled && !state.typingIn;
  setText($("viewer-accept"), card?.reviewed && !state.typingIn ? "Next" : "Accept");
  setText($("viewer-state"), stateInWords(card));
  $("viewer-state").classList.toggle("reviewed", Boolean(card?.reviewed) && !state.typingIn);
  if (isAnother || !(state.typingIn || savingText)) setCaptionField(card?.text ?? "");
  text.placeholder = card?.pending ? "Captioning…" : "Type a caption";
  drawPicture(card);
  drawTrouble(card);
  drawChoices(card?.choices ?? [], card?.text);
  drawKeywords(card?.keywords ?? [], card?.suggested ?? []);
  if (!viewer.contains(document.activeElement) || document.activeElement.disabled) viewer.focus();
}

function setCaptionField(value) {
  if (text.value !== value) text.value = value;
}

function stateInWords(card) {
  if (state.typingIn) return text.value.trim() ? "Enter saves" : "Enter removes the caption";
  if (!card || card.problem || edits.failures.has(card.id)) return "";
  return card.reviewed ? "✓ Reviewed and saved" : "Not reviewed yet";
}

/** The small picture is in the browser's cache, and shows until the large one covers it. */
function drawPicture(card) {
  const sizes = card && !card.unreadable ? ["small", "large"] : [];
  const addresses = sizes.map((size) => pictureOf(card, size));
  $("stage").classList.toggle("unreadable", Boolean(card?.unreadable));
  setChildren($("stage"), addresses, () =>
    addresses.map((src, isLarge) => element("img", { src, alt: isLarge ? card.name : "" })),
  );
}

function drawTrouble(card) {
  const failure = edits.failures.get(card?.id);
  $("trouble").hidden = !failure && !card?.problem;
  $("discard").hidden = !failure;
  $("retry").hidden = !failure || failure.content !== card.content; // it was for another picture
  setText($("trouble-cause"), failure ? `Not saved: ${failure.cause}` : (card?.problem ?? ""));
  setText($("trouble-text"), failure ? `Yours: ${failure.text}` : "");
  setText($("retry"), failure?.isConflict ? "Save mine instead" : "Try again");
}

function drawChoices(choices, chosen) {
  $("choices-heading").hidden = !choices.length;
  setChildren($("choices"), [choices, chosen], () =>
    choices.map((choice, place) =>
      element(
        "button",
        { ariaPressed: choice.text === chosen, onclick: () => pick(place) },
        element("kbd", {}, `${place + 1}`),
        element("span", { className: "words" }, choice.text),
        showConfidence(element("span", { className: "confidence" }), choice.confidence),
      ),
    ),
  );
}

function drawKeywords(keywords, suggested) {
  const others = suggested.filter((word) => !keywords.includes(word));
  // The pressed button gives way to another, which a further Enter must not press.
  const pressing = (edit) => (event) => {
    (event.detail ? viewer : keyword).focus();
    edit();
  };
  const kept = (word) => ({
    ariaLabel: `Remove ${word}`,
    onclick: pressing(() => edits.removeKeyword(shownId, word)),
  });
  const offered = (word) => ({
    ariaLabel: `Add ${word}`,
    className: "suggested",
    onclick: pressing(() => edits.addKeywords(shownId, [word])),
  });
  setChildren($("keywords"), [keywords, others], () => [
    ...keywords.map((word) => element("button", kept(word), `${word} ×`)),
    ...others.map((word) => element("button", offered(word), `+ ${word}`)),
  ]);
}

export function pick(place) {
  const card = currentCard();
  const choice = card?.choices[place];
  if (choice && edits.canEdit(card)) edits.setCaption(card.id, choice.text);
}

/** Saves whatever has been typed. An emptied caption is removed. */
export async function saveTyped() {
  const added = keyword.value.split(",").filter((word) => word.trim());
  const [id, typed] = [state.typingIn, text.value.trim()];
  keyword.value = "";
  state.typingIn = null;
  const saved = id ? edits.setCaption(id, typed) : null;
  if (added.length) edits.addKeywords(shownId, added);
  savingText += 1;
  await saved;
  savingText -= 1;
  changed();
}

export function dropTyped() {
  keyword.value = "";
  state.typingIn = null;
  viewer.focus();
  changed();
}

text.addEventListener("input", () => {
  state.typingIn = shownId;
  changed();
});

text.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (text.value.trim()) state.typingIn = shownId; // Enter on an unchanged caption accepts it
  viewer.focus();
});

keyword.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const last = currentCard().keywords.at(-1);
  if (event.key === "Backspace" && !keyword.value && last && !event.repeat) {
    edits.removeKeyword(shownId, last);
  } else if (event.key === "Enter" || event.key === ",") {
    event.preventDefault();
    if (keyword.value.trim()) saveTyped();
    else viewer.focus();
  }
});

for (const field of [text, keyword]) field.addEventListener("blur", saveTyped);
$("retry").onclick = () => edits.retry(shownId);
$("discard").onclick = () => edits.discard(shownId);
$("viewer-undo").onclick = () => edits.undo(shownId);
onChange(draw);
