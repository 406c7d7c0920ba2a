// Teaching a name from the selected photos, and the list of those that were taught.

import { $, count, element, setChildren, setText, toast } from "./dom.js";
import { undo } from "./edits.js";
import { ask, changed, clearSelected, onChange, pictureOf, state } from "./store.js";

const MOST_SHOWN = 10;

export function openNames() {
  if (!state.status?.canTeach) return;
  $("names-error").hidden = $("forgotten").hidden = true;
  $("names").showModal();
  changed();
  if (state.selected.size) $("name").focus();
}

function draw() {
  $("selection").hidden = !state.selected.size;
  setText($("selected-count"), `${state.selected.size} selected`);
  $("open-names").hidden = !state.status?.canTeach;
  if (!$("names").open) return;
  const shown = [...state.selected.values()].slice(0, MOST_SHOWN);
  $("teach").hidden = !shown.length;
  setChildren($("examples"), [...state.selected.keys()], () =>
    shown.map((card) => element("img", { src: pictureOf(card, "small"), alt: card.name })),
  );
  setChildren($("taught"), state.status.names, () => state.status.names.map(row));
}

function row({ name, examples }) {
  const onclick = async () => {
    if (!(await send("DELETE", `names?${new URLSearchParams({ name })}`))) return;
    setText($("forgotten-name"), `Forgot “${name}”`);
    $("forgotten").hidden = false;
  };
  return element(
    "li",
    {},
    element("strong", {}, name),
    element("span", {}, count(examples, "example")),
    element("button", { ariaLabel: `Forget ${name}`, onclick }, "Forget"),
  );
}

async function send(method, path, body) {
  $("names-error").hidden = $("forgotten").hidden = true;
  try {
    state.status = await ask(method, path, body);
    changed();
    return true;
  } catch (error) {
    $("names-error").textContent = error.message;
    $("names-error").hidden = false;
    return false;
  }
}

$("teach").addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = $("name").value;
  const photos = [...state.selected.values()].map(({ id, content }) => ({ id, content }));
  if (!(await send("POST", "names", { name, photos }))) return;
  $("name").value = "";
  $("names").close();
  clearSelected();
  toast(`Taught “${name.trim()}”. The captions are being written again`);
});

$("open-names").onclick = $("teach-selected").onclick = openNames;
$("remember").onclick = () => {
  $("forgotten").hidden = true;
  undo();
};
$("clear-selection").onclick = clearSelected;
onChange(draw);
