"""Captions for a photo library, in XMP sidecars. What a person wrote is never hidden unasked."""

from collections.abc import Sequence
from pathlib import Path

from capnet.outputs.descriptions import Edit, KeywordEdit, edit_sidecar, sidecars_to_write
from capnet.outputs.lines import one_line
from capnet.outputs.sidecars import SidecarWriter, warn_if_name_is_shared
from capnet.photos import xmp
from capnet.photos.descriptions import Place, read_places, summary


class XmpSidecars(SidecarWriter):
    def _why_keep(self, photo: Path) -> str | None:
        places, advice = read_places(photo, self._listings), "`skip_existing=True`"
        for place in places:
            if place.by_people(place.texts):
                if self._options.refresh:
                    self._uncover_edits(photo, places)
                return f"{place.path}: it has a description. Add `overwrite=True` or {advice}"
        for place in places:
            if place.is_cleared:
                return f"{place.path}: its caption was removed. Add `overwrite=True` or {advice}"
        captioned = [place.path for place in places if place.texts]
        if self._options.refresh or not set(captioned).issuperset(self._targets(photo)):
            return None
        return f"{captioned[0]}: it has capnet's caption. Add `refresh=True` or {advice}"

    def _write_one(self, photo: Path, text: str, keywords: tuple[str, ...]) -> bool:
        if self._options.sidecar_name == "stem":
            warn_if_name_is_shared(photo, ".xmp", self._listings)
        places = read_places(photo, self._listings)
        edit = Edit.of_description(
            text,
            is_capnets=True,
            sets_alt_text=self._options.overwrite or not summary(places).alt_text,
            keywords=_keyword_edit(places, keywords) if keywords else None,
        )
        changes = [self._edit(path, owner, edit) for path, owner in self._targets(photo).items()]
        return any(changes)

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
                edit = Edit(text=edited[0], fields=(xmp.IMAGE_DESCRIPTION,), digest=place.digest)
                self._edit(place.path, targets[place.path], edit)


def _keyword_edit(places: Sequence[Place], keywords: Sequence[str]) -> KeywordEdit:
    """`keywords` replace capnet's earlier ones. One that a person has removed stays out."""
    before = summary(places)
    by_people = {k.casefold() for k in before.keywords if k not in before.capnets_keywords}
    rejected = [k for place in places for k in place.added_keywords if k not in before.keywords]
    new = [
        k for k in map(one_line, keywords) if k.casefold() not in by_people and k not in rejected
    ]
    return KeywordEdit(
        add=tuple(new),
        remove=tuple(keyword for keyword in before.capnets_keywords if keyword not in new),
        inherited=before.keywords,
        record=tuple(dict.fromkeys(new + rejected)),
    )
