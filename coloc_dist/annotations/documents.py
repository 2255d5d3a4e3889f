"""XML and JSON files. Several formats share each, so a file is parsed once and offered to all."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from coloc_dist.annotations.annotation import Annotation, Reader, malformed, number

DocumentReader = Callable[[str, Any], Iterable[Annotation]]
"""Takes a file's path and parsed content. It yields nothing for a file of another format."""

_ERRORS = AttributeError, expat.ExpatError, LookupError, RecursionError, TypeError, ValueError


def xml_reader(*readers: DocumentReader) -> Reader:
    return lambda files: _read(files, _parse_xml, readers)


def json_reader(*readers: DocumentReader) -> Reader:
    return lambda files: _read(files, _parse_json, readers)


def xml_size(element: Element | None) -> tuple[float, float]:
    if element is None:
        return 0, 0
    return number(element.findtext("width") or 0), number(element.findtext("height") or 0)


def _read(
    files: Iterable[tuple[str, bytes]],
    parse: Callable[[bytes], Any],
    readers: Sequence[DocumentReader],
) -> Iterator[Annotation]:
    for path, data in files:
        try:
            content = parse(data)
            for read in readers:
                yield from read(path, content)
        except _ERRORS as error:
            raise malformed(path, error) from None


def _parse_xml(data: bytes) -> Element:
    def refuse(*_: object) -> None:
        raise ValueError("it defines XML entities, which can grow without bound")

    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(data.lstrip(), True)
    return builder.close()


def _parse_json(data: bytes) -> Any:
    def without_outline(record: dict[str, Any]) -> dict[str, Any]:
        record.pop("segmentation", None)  # most of a COCO file's memory
        return record

    return json.loads(data, object_hook=without_outline)
