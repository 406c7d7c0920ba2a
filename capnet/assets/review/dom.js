// Building the page. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Left alone if it is the same, so that a screen reader does not say it again. */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const drawn = new WeakMap();

/** Rebuilt only when `data` has changed, so that focus and a click under way survive. */
export function setChildren(parent, data, build) {
  const key = JSON.stringify(data);
  if (drawn.get(parent) === key) return;
  drawn.set(parent, key);
  const place = [...parent.children].indexOf(document.activeElement);
  parent.replaceChildren(...build());
  if (place >= 0) (parent.children[place] ?? parent.closest("dialog"))?.focus();
}

export function showConfidence(target, confidence) {
  const isKnown = confidence !== undefined;
  setText(target, isKnown ? `${Math.round(confidence * 100)}%` : "");
  target.title = "Confidence";
  target.classList.toggle("low", confidence < 0.5);
  return target;
}

export const figure = (number) => number.toLocaleString("en");

export function count(number, noun) {
  return `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
}

const DOUBLE_MS = 400;
const DOUBLE_PIXELS = 30;
const REPEATABLE = "input, textarea, select, #previous, #next";
const UNDOING = "#undo, #viewer-undo";
let lastClick = { timeStamp: -Infinity };

/**
 * The second half of a double-click or double-tap lands on whatever the first put there: the next
 * photo's Accept, or another keyword. So it does nothing.
 */
export function isSecondClick({ target, detail, timeStamp, clientX, clientY }) {
  if (detail === 2) return true;
  const isNear = Math.hypot(clientX - lastClick.clientX, clientY - lastClick.clientY) < DOUBLE_PIXELS;
  const isSameUndo = target === lastClick.target && target.matches(UNDOING);
  return isNear && timeStamp - lastClick.timeStamp < DOUBLE_MS && !isSameUndo;
}

function ignoreSecondClick(event) {
  if (!event.detail) return; // from the keyboard
  const isRepeatable = event.target.matches(REPEATABLE) && event.target === lastClick.target;
  if (!isRepeatable && isSecondClick(event)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (event.type === "click") lastClick = event;
}

for (const type of ["mousedown", "click"]) {
  addEventListener(type, ignoreSecondClick, { capture: true });
}

let toastTimer;

/** The viewer covers the page, so it has a place of its own for these. */
export function toast(message) {
  const places = [$("toast"), $("viewer-toast")];
  const clear = () => places.forEach((place) => place.replaceChildren());
  clear();
  places[Number($("viewer").open)].textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(clear, 2000 + 50 * message.length);
}
