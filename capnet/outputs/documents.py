"""The formats with a tail, which cannot grow in place: COCO's JSON and the HTML gallery."""

import json
import logging
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from capnet.captions import Caption, DoubtPolicy
from capnet.errors import CapnetError
from capnet.markup.pages import render
from capnet.outputs.lines import ExistingResults, FileFormat, as_json
from capnet.photos.descriptions import read_description
from capnet.photos.thumbnails import thumbnail

log = logging.getLogger(__name__)


class Coco(FileFormat):
    """The COCO toolkit's result file."""

    head, separator, tail = "[\n", ",\n", "\n]\n"

    def __init__(self, *, with_keywords: bool = False) -> None:
        super().__init__(with_keywords=with_keywords)
        self._photos, self._ids = set[str](), set[str]()
        self._has_warned = False

    def record(self, caption: Caption, doubt: DoubtPolicy) -> str:
        path = Path(caption.image or "")
        number = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?([0-9]{1,15})", path.stem)
        image_id: int | str = int(number[1]) if number else path.name
        photo = os.path.abspath(path)
        if photo in self._photos:
            return ""  # it was named twice, and the toolkit takes one result an image
        if str(image_id) in self._ids:
            if not self._has_warned:
                log.warning("%s: image_id %r is taken. Such photos get their path", path, image_id)
            image_id, self._has_warned = os.path.join(os.path.dirname(path) or ".", path.name), True
        self._photos.add(photo)
        self._ids.add(str(image_id))
        text = doubt.shown_text(caption)
        return as_json({"image_id": image_id, "caption": text, "file_name": caption.image})

    def read_existing(self, text: str) -> ExistingResults:
        entries = json.loads(text.removeprefix("\ufeff"))
        try:
            images = [os.fspath(entry["file_name"]) for entry in entries if "caption" in entry]
            ids = [str(entry["image_id"]) for entry in entries]
        except (KeyError, TypeError) as error:
            raise ValueError("it is not a list of results, each with a file_name") from error
        if not isinstance(entries, list) or len(images) < len(entries):
            raise ValueError("an entry has no caption")
        self._ids.update(ids)
        kept = text.rpartition("]")[0].rstrip()
        return ExistingResults(images, kept, self.separator * bool(entries), text[len(kept) :])


class Gallery(FileFormat):
    def __init__(self, *, with_keywords: bool = False) -> None:
        super().__init__(with_keywords=with_keywords)
        self.head, self.tail = render("gallery_head"), render("gallery_tail")

    def record(self, caption: Caption, doubt: DoubtPolicy) -> str:
        text, note = doubt.shown_text(caption), f"confidence {caption.confidence:.2f}"
        others = list(map(doubt.shown_text, caption.alternatives))
        with suppress(CapnetError):  # a gallery changes nothing, so it can do without
            if (own := read_description(Path(caption.image or ""))).text and not own.is_capnets:
                text, note, others = own.text, "its own description", [text, *others]
        return render(
            "figure",
            picture=thumbnail(caption.image),
            caption=text,
            name=caption.image,
            note=note,
            others=list(filter(None, others)),
            doubtful=doubt.is_doubtful(caption),
            key=quote(os.fsencode(caption.image or "")),
        )

    def read_existing(self, text: str) -> ExistingResults:
        body, end, rest = text.rpartition("</main>")
        if not (end and (keys := re.findall('<figure data-photo="([^"]*)">', body))):
            raise ValueError("it is not a gallery")
        images = [os.fsdecode(unquote_to_bytes(key)) for key in keys]
        return ExistingResults(images, body, tail=end + rest)
