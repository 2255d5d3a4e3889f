"""XML: PASCAL VOC, as ImageNet and labelImg also write it, and CVAT's own."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from coloc_dist.annotations.annotation import (
    Annotation,
    beside,
    frame_number,
    malformed,
    number,
)


def read(files: Iterable[tuple[str, bytes]]) -> Iterator[Annotation]:
    for path, data in files:
        try:
            root = _parse(data)
            if root.tag == "annotation":
                yield _voc(path, root)
            elif root.tag == "annotations":
                yield from _cvat(path, root)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise malformed(path, error) from None


def _parse(data: bytes) -> Element:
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


def _size(element: Element | None) -> tuple[float, float]:
    if element is None:
        return 0, 0
    return number(element.findtext("width") or 0), number(element.findtext("height") or 0)


def _voc(path: str, root: Element) -> Annotation:
    boxes = []
    for thing in root.findall("object"):
        # Only its own box: a person's head and hands have theirs under <part>.
        if (box := thing.find("bndbox")) is None:
            raise KeyError("an object's bndbox")
        x0, y0, x1, y1 = (number(box.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
        # VOC counts pixels from 1 and includes the last.
        corners = [min(x0, x1) - 1, min(y0, y1) - 1, max(x0, x1), max(y0, y1)]
        boxes.append((thing.findtext("name", ""), corners))
    # <filename> is often stale or a placeholder, so the XML file's own name comes first.
    name = root.findtext("filename", "")
    return Annotation(path, boxes, _size(root.find("size")), alias=name and beside(path, name))


def _cvat(path: str, root: Element) -> Iterator[Annotation]:
    def corners(box: Element) -> list[float]:
        return [number(box.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr")]

    for image in root.findall("image"):
        boxes = [(box.attrib["label"], corners(box)) for box in image.findall("box")]
        size = number(image.attrib["width"]), number(image.attrib["height"])
        yield Annotation(
            beside(path, image.attrib["name"]), boxes, size, unread=len(image) > len(boxes)
        )
    video, size = root.findtext("meta//source"), _size(root.find("meta//original_size"))
    for track in root.findall("track"):
        if not video:
            raise KeyError("the video's name, in <meta><source>,")
        for box in track.findall("box"):
            boxes = [
                (track.attrib["label"], [0.0] * 4 if box.get("outside") == "1" else corners(box))
            ]
            yield Annotation(beside(path, video), boxes, size, frame_number(box.attrib["frame"]))
