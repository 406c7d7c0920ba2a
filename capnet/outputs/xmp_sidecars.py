"""Captions for a photo library, in XMP sidecars. What a person wrote is never hidden unasked."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from capnet.outputs.lines import one_line
from capnet.outputs.sidecars import SidecarWriter, warn_if_name_is_shared
from capnet.outputs.xmp_edits import Edit, KeywordEdit, edit_sidecar, sidecars_to_write
from capnet.photos import xmp
from capnet.photos.descriptions import Place, read_places, summary


class XmpSidecars(SidecarWriter):
    def _why_keep(self, photo: Path, before_writing: bool) -> str | None:
        places, advice = self._places(photo, before_writing), "`skip_existing=True`"
        for place in places:
            if place.by_people(place.texts):
                if self._options.refresh:
                    self._uncover_edits(photo, places)
                return f"{place.path}: it has a description. Add `overwrite=True` or {advice}"
        for place in places:
            if place.is_cleared:
                return f"{place.path}: its caption was removed. Add `overwrite=True` or {advice}"
        captioned = [place.path for place in places if place.texts]
        is_done = set(captioned).issuperset(self._targets(photo))
        if self._options.refresh or before_writing or not is_done:
            return None
        return f"{captioned[0]}: it has capnet's caption. Add `refresh=True` or {advice}"

    def _write_one(self, photo: Path, text: str, keywords: tuple[str, ...]) -> bool:
        if self._options.sidecar_name == "stem":
            warn_if_name_is_shared(photo, ".xmp", self._listings)
        places, options = self._places(photo, before_writing=True), self._options
        before = summary(places)
        is_kept = before.is_capnets and not (options.refresh or options.overwrite)
        if is_kept and before.text != text.strip():
            text = before.text  # some of its files have a caption, which the others now get
        sets_alt_text = options.overwrite or not before.alt_text
        edit = Edit.of_description(text, is_capnets=True, sets_alt_text=sets_alt_text)
        edit = replace(edit, keywords=_keyword_edit(places, keywords) if keywords else None)
        changes = [self._edit(path, owner, edit) for path, owner in self._targets(photo).items()]
        return any(changes)

    def _places(self, photo: Path, before_writing: bool) -> list[Place]:
        return read_places(photo, self._listings)

    def _targets(self, photo: Path) -> dict[Path, Path]:
        """The files to write, in that order, and the photo that each belongs to."""
        return {
            path: owner
            for owner in (photo, *self._listings.partners(photo))
            for path in sidecars_to_write(owner, self._listings, self._options.sidecar_name)
        }

    def _edit(self, path: Path, owner: Path, edit: Edit) -> bool:
        return edit_sidecar(path, owner, edit)

    def _uncover_edits(self, photo: Path, places: Sequence[Place]) -> None:
        """Some programs edit only dc:description, and Immich then still shows the old caption."""
        targets = self._targets(photo)
        for place in places:
            edited = place.by_people(place.texts[:1])
            if edited and place.path in targets and any(map(place.is_capnets, place.texts)):
                fields, spared = (xmp.IMAGE_DESCRIPTION,), frozenset(place.by_people(place.texts))
                edit = Edit(text=edited[0], fields=fields, digest=place.digest, spared=spared)
                self._edit(place.path, targets[place.path], edit)


def _keyword_edit(places: Sequence[Place], keywords: Sequence[str]) -> KeywordEdit:
    """`keywords` replace capnet's earlier ones. One that a person has removed stays out."""
    before = summary(places)
    by_people = [k for k in before.keywords if k not in before.capnets_keywords]
    left_out = {k.casefold() for k in (*by_people, *before.removed_keywords)}
    new = [k for k in map(one_line, keywords) if k.casefold() not in left_out]
    return KeywordEdit(
        add=tuple(new),
        remove=tuple(keyword for keyword in before.capnets_keywords if keyword not in new),
        inherited=before.keywords,
        record=(*new, *before.removed_keywords),
    )
