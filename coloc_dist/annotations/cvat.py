"""CVAT's own XML, of images or of tracks in a video."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from coloc_dist.annotations.annotation import NO_BOX, Annotation, beside, frame_number, number
from coloc_dist.annotations.documents import xml_size


def read(path: str, root: Element) -> Iterator[Annotation]:
    if root.tag != "annotations":
        return
    for image in root.findall("image"):
        boxes = [(box.attrib["label"], _corners(box)) for box in image.findall("box")]
        size = number(image.attrib["width"]), number(image.attrib["height"])
        yield Annotation(
            beside(path, image.attrib["name"]), boxes, size, unread=len(image) > len(boxes)
        )
    video, size = root.findtext("meta//source"), xml_size(root.find("meta//original_size"))
    for track in root.findall("track"):
        if not video:
            raise KeyError("the video's name, in <meta><source>,")
        for box in track.findall("box"):
            corners = NO_BOX if box.get("outside") == "1" else _corners(box)
            frame = frame_number(box.attrib["frame"])
            yield Annotation(beside(path, video), [(track.attrib["label"], corners)], size, frame)


def _corners(box: Element) -> list[float]:
    return [number(box.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr")]
