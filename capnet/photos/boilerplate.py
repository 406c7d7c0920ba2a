"""What cameras and programs are known to leave in the field for a description."""

import re
from pathlib import Path

_BOILERPLATE = re.compile(
    r"""
    (OLYMPUS|MINOLTA|KONICA\ MINOLTA|SAMSUNG|SANYO|KODAK|GE|BENQ)\ DIGITAL\ (STILL\ )?CAMERA
    | DIGITAL\ CAMERA | Digital\ StillCamera | SONY\ DSC | DCF\ 1\.0
    | SAMSUNG(\ CSC|\ CAMERA\ PICTURES|\ TECHWIN.*) | <(?i:samsung|kenox|digimax|vluu)\b.*>
    | Exif_JPEG_\w+ | DCIM[\\/]\S* | smacap_\w+ | Created\ with\ (The\ )?GIMP
    | LEAD\ Technologies\ Inc\.\ V[\d.]+
    | Processed\ with\ (VSCO(cam)?(\ with\ \S+\ preset)?|Snapseed\.?)
    """,
    re.VERBOSE,
)
# A person might write these, so each counts only in a photo from the maker that writes it.
_OF_MAKER = {
    "huawei|honor": "(oz|rh|q)?(dav|sdr|cof|mde|hdr(pl)?|nor|edf|bt[fr]|[fr]bt|ptr|rpt|bs[ht]|dig)",
    "dji|hasselblad": "default",
}


def is_boilerplate(text: str, photo: Path, make: str) -> bool:
    """Also true of an empty text, and of one that only repeats the file's name."""
    text = " ".join(text.split())
    of_maker = (words for maker, words in _OF_MAKER.items() if re.match(maker, make.lower()))
    is_known = _BOILERPLATE.fullmatch(text) or any(re.fullmatch(words, text) for words in of_maker)
    return bool(is_known) or text.casefold() in ("", photo.name.casefold())
