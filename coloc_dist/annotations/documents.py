"""XML and JSON files. Several formats share each, so a file is parsed once and offered to all."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from coloc_dist.annotations.annotation import Annotation, Reader, malformed, number

T = TypeVar("T")

_ERRORS = AttributeError, expat.ExpatError, LookupError, RecursionError, TypeError, ValueError


def reader(
    parse: Callable[[bytes], T], *formats: Callable[[str, T], Iterable[Annotation]]
) -> Reader:
    """Each of `formats` takes a path and its content, and yields nothing if it is another's."""

    def read(files: Iterable[tuple[str, bytes]]) -> Iterator[Annotation]:
        for path, data in files:
            try:
                content = parse(data)
                for read_format in formats:
                    yield from read_format(path, content)
            except _ERRORS as error:
                raise malformed(path, error) from None

    return read


def parse_xml(data: bytes) -> Element:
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


def xml_size(element: Element | None) -> tuple[float, float]:
    if element is None:
        return 0, 0
    return number(element.findtext("width") or 0), number(element.findtext("height") or 0)


def parse_json(data: bytes) -> Any:
    def without_outline(record: dict[str, Any]) -> dict[str, Any]:
        record.pop("segmentation", None)  # most of a COCO file's memory
        return record

    return json.loads(data, object_hook=without_outline)
