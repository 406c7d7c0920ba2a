"""An XMP packet, from a sidecar or from inside a photo. What is not set or removed stays."""

import re
from collections.abc import Sequence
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


_DUBLIN_CORE = "dc", "http://purl.org/dc/elements/1.1/"
DESCRIPTION = Property(*_DUBLIN_CORE, "description")
SUBJECT = Property(*_DUBLIN_CORE, "subject")
IMAGE_DESCRIPTION = Property("tiff", "http://ns.adobe.com/tiff/1.0/", "ImageDescription")
ALT_TEXT = Property(
    "Iptc4xmpCore", "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/", "AltTextAccessibility"
)
TAGS_LIST = Property("digiKam", "http://www.digikam.org/ns/1.0/", "TagsList")
HIERARCHICAL_SUBJECT = Property("lr", "http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject")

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
        self._rdf: Any = next(root.iter(f"{_RDF}RDF"), None)
        if self._rdf is None:
            raise CapnetError(f"{path}: not an XMP file")

    def values(self, field: Property) -> tuple[str, ...]:
        """A list's items, or a text in each of its languages, the default one first."""
        texts = []
        for subject in self._subjects():
            texts.append(subject.get(field.tag, ""))
            for element in subject.findall(field.tag):
                items = list(element.iter(f"{_RDF}li")) or [element]
                items.sort(key=lambda item: _language(item) != "x-default")
                texts += ["".join(item.itertext()) for item in items]
        return tuple(text.strip() for text in texts if text.strip())

    def english_languages(self, field: Property) -> list[str]:
        """Those of this field's languages, such as en-GB, that `set_text` replaces."""
        elements = [e for subject in self._subjects() for e in subject.findall(field.tag)]
        return [_language(i) for e in elements for i in e.iter(f"{_RDF}li") if _is_english(i)]

    def set_text(self, field: Property, text: str) -> None:
        """Replace the default text and the English one, or remove them. Translations are kept."""
        if self.values(field) == (text,):
            return
        items = [item for item in self._remove(field) if _language(item) != "x-default"]
        for item in filter(_is_english, items):
            item.text = text
        items = [item for item in items if item.text]
        if text or items:
            languages = etree.SubElement(self._add(field), f"{_RDF}Alt")
            if text:
                etree.SubElement(languages, f"{_RDF}li", {_LANGUAGE: "x-default"}).text = text
            languages.extend(items)

    def set_list(self, field: Property, values: Sequence[str]) -> None:
        if tuple(values) == self.values(field):
            return
        self._remove(field)
        if values:
            bag = etree.SubElement(self._add(field), f"{_RDF}Bag")
            for value in values:
                etree.SubElement(bag, f"{_RDF}li").text = value

    def set_value(self, field: Property, value: str) -> None:
        if self.values(field) == (value,):
            return
        self._remove(field)
        if value:
            self._add(field).text = value

    def is_empty(self) -> bool:
        return not any(len(node) or set(node.attrib) - {f"{_RDF}about"} for node in self._rdf)

    def to_bytes(self) -> bytes:
        return etree.tostring(self._rdf.getroottree(), encoding="utf-8") + b"\n"

    def _subjects(self) -> list[Any]:
        return self._rdf.findall(f"{_RDF}Description")

    def _remove(self, field: Property) -> list[Any]:
        """The items that it had."""
        items = []
        for subject in self._subjects():
            subject.attrib.pop(field.tag, None)
            for element in subject.findall(field.tag):
                items += element.iter(f"{_RDF}li")
                subject.remove(element)
        return items

    def _add(self, field: Property) -> Any:
        if not self._subjects():
            etree.SubElement(self._rdf, f"{_RDF}Description", {f"{_RDF}about": ""})
        nsmap = {field.prefix: field.namespace}
        element = etree.SubElement(self._subjects()[0], field.tag, nsmap=nsmap)
        element.tail = "\n  "
        return element


def _language(item: Any) -> str:
    return item.get(_LANGUAGE, "x-default").lower()


def _is_english(item: Any) -> bool:
    return bool(re.fullmatch(r"en(-[a-z0-9]+)*", _language(item)))
