"""An XMP packet, from a sidecar or from inside a photo. An edit leaves all other properties."""

import functools
import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from capnet.errors import CapnetError

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_RDF[1:-1]}">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>""".encode()


class Property(NamedTuple):
    prefix: str  # the usual one
    namespace: str
    name: str

    @property
    def tag(self) -> str:
        return f"{{{self.namespace}}}{self.name}"

    def is_named(self, tag: object) -> bool:
        """As exiftool has it: programs misspell a namespace's version, its last slash and case."""
        return isinstance(tag, str) and _loosely(tag) == _loosely(self.tag)


_DUBLIN_CORE = "dc", "http://purl.org/dc/elements/1.1/"
DESCRIPTION = Property(*_DUBLIN_CORE, "description")
SUBJECT = Property(*_DUBLIN_CORE, "subject")
IMAGE_DESCRIPTION = Property("tiff", "http://ns.adobe.com/tiff/1.0/", "ImageDescription")
ALT_TEXT = Property(
    "Iptc4xmpCore", "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/", "AltTextAccessibility"
)
# Programs' lists of keywords, each with the mark that parts a keyword from those above it.
KEYWORD_LISTS = {
    SUBJECT: "\0",
    Property("digiKam", "http://www.digikam.org/ns/1.0/", "TagsList"): "/",
    Property("lr", "http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject"): "|",
    Property("MicrosoftPhoto", "http://ns.microsoft.com/photo/1.0/", "LastKeywordXMP"): "/",
    Property("mediapro", "http://ns.iview-multimedia.com/mediapro/1.0/", "CatalogSets"): "|",
}

# The number is the format's version. Under any other, no text counts as capnet's to replace.
_CAPNET = "capnet", "urn:capnet:xmp/1/"
CAPTION_DIGEST = Property(*_CAPNET, "CaptionDigest")
ADDED_KEYWORDS = Property(*_CAPNET, "AddedKeywords")


class Packet:
    def __init__(self, content: bytes, path: Path) -> None:
        """Without `content`, an empty packet. Errors name `path`."""
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        try:
            root = etree.fromstring(
                content if is_utf16 else content.strip(b"\0 \t\r\n") or _EMPTY, parser
            )
        except etree.XMLSyntaxError as error:
            raise CapnetError(f"{path}, line {error.lineno}: not valid XML: {error.msg}") from error
        self._lists: list[Any] = list(root.iter(f"{_RDF}RDF"))
        if not self._lists:
            raise CapnetError(f"{path}: not an XMP file")

    def has(self, field: Property) -> bool:
        return bool(self._elements(field) or self.values(field))

    def values(self, field: Property) -> tuple[str, ...]:
        """A list's items, or a text in each of its languages, the default one first."""
        texts = [text for s in self._subjects() for tag, text in s.items() if field.is_named(tag)]
        for element in self._elements(field):
            items = list(element.iter(f"{_RDF}li")) or [element]
            texts += map(_text, sorted(items, key=lambda item: _language(item) != "x-default"))
        return tuple(text.strip() for text in texts if text.strip())

    def set_text(self, field: Property, text: str, spared: Container[str] = ()) -> None:
        """Replace the default text and the English one, or remove them, unless they are `spared`.

        Translations are kept.
        """
        old = self.values(field)
        if old == (text,) or (old and old[0] in spared):
            return
        items = self._remove(field)
        items = [i for i in items if _language(i) != "x-default" or _text(i) in spared]
        for item in items:
            if _language(item).partition("-")[0] == "en" and _text(item) not in spared:
                item[:], item.text = [], text
        if (items := list(filter(_text, items))) or text:
            languages = etree.SubElement(self._add(field), f"{_RDF}Alt")
            if text:
                etree.SubElement(languages, f"{_RDF}li", {_LANGUAGE: "x-default"}).text = text
            languages.extend(items)

    def edit_list(self, field: Property, add: Sequence[str], remove: Container[str]) -> None:
        """The other items stay as they are written."""
        for item in [i for e in self._elements(field) for i in e.iter(f"{_RDF}li")]:
            if _text(item) in remove:
                item.getparent().remove(item)
        lists = [items for e in self._elements(field) for items in e.findall(f"{_RDF}*")]
        if not lists and (add or any(value in remove for value in self.values(field))):
            add = [*(value for value in self.values(field) if value not in remove), *add]
            self._remove(field)  # it was a plain text, or was not there
            lists = [etree.SubElement(self._add(field), f"{_RDF}Bag")]
        for value in add:
            etree.SubElement(lists[0], f"{_RDF}li").text = value

    def set_value(self, field: Property, value: str) -> None:
        if self.values(field) != (value,):
            self._remove(field)
            if value:
                self._add(field).text = value

    def to_bytes(self) -> bytes:
        return etree.tostring(self._lists[0].getroottree(), encoding="utf-8") + b"\n"

    def _subjects(self) -> list[Any]:
        return [subject for rdf in self._lists for subject in rdf.findall("*")]

    def _elements(self, field: Property) -> list[Any]:
        return [child for s in self._subjects() for child in s if field.is_named(child.tag)]

    def _remove(self, field: Property) -> list[Any]:
        """Remove the property, and return the list items that it had."""
        for subject in self._subjects():
            for tag in filter(field.is_named, subject.keys()):
                del subject.attrib[tag]
        for element in (elements := self._elements(field)):
            element.getparent().remove(element)
        return [item for element in elements for item in element.iter(f"{_RDF}li")]

    def _add(self, field: Property) -> Any:
        if not self._subjects():
            etree.SubElement(self._lists[0], f"{_RDF}Description", {f"{_RDF}about": ""})
        nsmap = {field.prefix: field.namespace}
        element = etree.SubElement(self._subjects()[0], field.tag, nsmap=nsmap)
        element.tail = "\n  "
        return element


def _language(item: Any) -> str:
    return item.get(_LANGUAGE, "x-default").lower()


def _text(item: Any) -> str:
    return "".join(item.itertext()).strip() or item.get(f"{_RDF}value", "").strip()


@functools.lru_cache(maxsize=1024)
def _loosely(tag: str) -> str:
    return re.sub(r"\d+\.\d+|/", "", tag).casefold()
