"""XMP sidecars: the caption as `dc:description` and as IPTC's alt text. All else in one stays."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from lxml import etree

from capnet.errors import CapnetError
from capnet.outputs.sidecars import Sidecar

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_DESCRIPTION = "dc", "http://purl.org/dc/elements/1.1/", "description"
_ALT_TEXT = "Iptc4xmpCore", "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/", "AltTextAccessibility"
_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_RDF[1:-1]}">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
<?xpacket end="w"?>""".encode()

Property = tuple[str, str, str]  # its usual prefix, its namespace and its name


class XmpSidecar(Sidecar):
    suffix, naming = ".xmp", "full"

    def describes(self, content: bytes, path: Path) -> bool:
        return _has(_graph(content, path), _DESCRIPTION)

    def with_caption(self, content: bytes, path: Path, text: str, overwrite: bool) -> bytes:
        graph = _graph(content, path)
        for field in (_DESCRIPTION, _ALT_TEXT):
            if overwrite or not _has(graph, field):
                _set(graph, field, text)
        return etree.tostring(graph.getroottree(), encoding="utf-8") + b"\n"


def _graph(content: bytes, path: Path) -> Any:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
    wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        root = etree.fromstring(content if wide else content.strip(b"\0 \t\r\n") or _EMPTY, parser)
    except etree.XMLSyntaxError as error:
        raise CapnetError(f"{path}, line {error.lineno}: not valid XML: {error.msg}") from error
    if (graph := next(root.iter(f"{_RDF}RDF"), None)) is None:
        raise CapnetError(f"{path}: not an XMP file")
    return graph


def _has(graph: Any, field: Property) -> bool:
    tag = f"{{{field[1]}}}{field[2]}"
    return any(
        subject.get(tag, "").strip()
        or any("".join(e.itertext()).strip() for e in subject.findall(tag))
        for subject in graph.findall(f"{_RDF}Description")
    )


def _set(graph: Any, field: Property, text: str) -> None:
    """Replace the default text and its English twin. Translations are kept."""
    prefix, namespace, name = field
    tag, items = f"{{{namespace}}}{name}", []
    subjects = graph.findall(f"{_RDF}Description") or [
        etree.SubElement(graph, f"{_RDF}Description", {f"{_RDF}about": ""})
    ]
    for subject in subjects:
        subject.attrib.pop(tag, None)
        for old in subject.findall(tag):
            items += old.iter(f"{_RDF}li")
            subject.remove(old)
    new = etree.SubElement(subjects[0], tag, nsmap={prefix: namespace})
    new.tail = "\n  "
    choices = etree.SubElement(new, f"{_RDF}Alt")
    etree.SubElement(choices, f"{_RDF}li", {_LANGUAGE: "x-default"}).text = text
    for item in items:
        if (language := item.get(_LANGUAGE, "x-default").lower()) != "x-default":
            item.text = text if language.split("-")[0] == "en" else item.text
            choices.append(item)
