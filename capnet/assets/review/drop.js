// Without a folder: each photo that is dropped, pasted or chosen shows beside its caption.

import { $, element } from "./dom.js";

async function caption(file) {
  const picture = element("img", { src: URL.createObjectURL(file), alt: file.name });
  const text = element("p", {}, "Captioning…");
  const note = element("p", { className: "hint" }, file.name);
  $("results").prepend(element("figure", {}, picture, element("figcaption", {}, text, note)));
  const body = new FormData();
  body.append("photos", file);
  const reply = await fetch(`${location.origin}/caption`, { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "The server does not answer" }));
  text.className = reply.error ? "alert" : "";
  text.textContent = reply.error ?? (reply[0].caption || "Too doubtful to say");
  if (!reply.error) note.append(` · ${Math.round(100 * reply[0].confidence)}% confidence`);
}

function take(event, files) {
  event.preventDefault();
  [...files].forEach(caption);
}

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => take(event, event.dataTransfer.files));
addEventListener("paste", (event) => take(event, event.clipboardData.files));
$("files").addEventListener("change", (event) => {
  take(event, event.target.files);
  event.target.value = "";
});
