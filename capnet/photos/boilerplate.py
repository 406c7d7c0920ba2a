"""What cameras and programs leave in the field for a description."""

import re
from pathlib import Path

_BOILERPLATE = re.compile(
    r"""
    (olympus|minolta|konica\ minolta|samsung|sanyo|kodak|ge|benq|casio|fujifilm|pentax|ricoh)?
        \ ?digital\ (still\ )?(camera|image)
    | sony\ dsc | samsung(\ csc|\ camera\ pictures|\ techwin.*)? | vluu\ .*/\ samsung\ .*
    | <(samsung|kenox|digimax|vluu)\b.*>
    | exif_jpeg_\w+ | exif\ jpeg | dcim[\\/]\S* | default | my\ beautiful\ picture
    | (oz|rh|q)?(dav|sdr|cof|mde|hdr|nor|edf|btf|btr|fbt|ptr|rpt|rbt|bsh|bst|dig|hdrpl)
    | dcf\ 1\.0 | smacap_\w+ | created\ with\ (the\ )?gimp | lead\ technologies\ inc\..*
    | processed\ with\ (vsco(cam)?(\ with\ \S+\ preset)?|snapseed\.?)
    """,
    re.VERBOSE,
)
# The layout of a scientific TIFF, as ImageJ, OME, Aperio and tifffile record it.
_PROGRAM_DATA = re.compile(r'ImageJ=|<\?xml|<OME|Aperio |\{\s*"|shape=\(')


def is_program_data(text: str) -> bool:
    """Such a text is no description, and a program needs it to open the file."""
    return bool(_PROGRAM_DATA.match(text))


def is_boilerplate(text: str, photo: Path, camera: str = "") -> bool:
    """Also true of a text that only repeats the file's name, or the camera's make and model."""
    words = text.casefold().split()
    plain = " ".join(words)
    return (
        bool(_BOILERPLATE.fullmatch(plain))
        or plain == photo.name.casefold()
        or set(words) <= {"image", *camera.casefold().split()}
        or is_program_data(text)
    )
