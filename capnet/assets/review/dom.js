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
