"""Captions that people wrote in a photo library: in XMP sidecars, or inside the photos."""

import logging
from collections.abc import Sequence
from pathlib import Path

from capnet.datasets.rows import BadRow, Row
from capnet.errors import CapnetError
from capnet.photos.descriptions import read_description

log = logging.getLogger(__name__)


def read_descriptions(photos: Sequence[Path]) -> list[Row | BadRow]:
    """capnet's own texts are left out unless edited: they would teach it its own faults."""
    rows: list[Row | BadRow] = []
    unedited = 0
    for photo in photos:
        try:
            description = read_description(photo)
            if description.is_capnets:
                unedited += 1
            elif description.text:
                text = " ".join(description.text.split())
                rows.append(Row(photo.name, text, photo, "its description", photo=photo))
        except CapnetError as error:
            rows.append(BadRow.from_error(str(photo), error))
    if described := sum(isinstance(row, Row) for row in rows):
        log.info("%d photo(s) have a description that a person wrote or corrected", described)
    if unedited:
        log.info("%d description(s) are capnet's own and unedited, and are not used", unedited)
    return rows
