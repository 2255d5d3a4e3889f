"""Synthetic scenes: crowds of like shapes on any backdrop, which everyday photos seldom show.

A family of scenes shares a backdrop and a few kinds of object, as one user's images do.
"""

from collections.abc import Callable, Iterator
from string import ascii_letters

import cv2
import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from coloc_dist.boxes import area, intersection
from coloc_dist.recipes.dino.backbone.patches import PATCH

SPRITE = 96  # pixels on the side of an object, before it is placed
Texture = Callable[[Generator, bool], NDArray]
"""Gives a piece of a photo: an object if the flag is set, and otherwise anything."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def noise(rng: Generator, size: tuple[int, int], grain: float, stretch: float = 1) -> NDArray:
    """`(height, width, 1)` with a deviation of about 1, in three octaves."""
    total = np.zeros(size[::-1], np.float32)
    for octave in (1, 2, 4):
        shape = int(size[1] * octave / grain / stretch) + 2, int(size[0] * octave / grain) + 2
        cells = rng.standard_normal(np.minimum(shape, size[::-1]), np.float32)
        total += cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC) / octave**0.5
    return total[..., None] / 1.2


def colour(rng: Generator) -> NDArray:
    return np.clip(rng.uniform(20, 240) + rng.normal(0, rng.choice([8, 30, 70]), 3), 0, 255)


def backdrop(style: Generator, rng: Generator, size: tuple[int, int], texture: Texture) -> NDArray:
    """`style` makes the family's choices, and `rng` this scene's."""
    kind, base = style.choice(["photo", "noise", "clutter"], p=[0.5, 0.3, 0.2]), colour(style)
    if kind == "photo":
        piece = texture(style if style.random() < 0.3 else rng, False)
        piece = cv2.resize(np.rot90(piece, rng.choice([0, 0, 1, 2])), size).astype(np.float32)
        return piece + style.choice([0, 0, 0.5]) * (base - piece)
    grain, stretch = log_uniform(style, 2, 100), style.choice([1, 1, 8, 0.2])
    canvas = base + rng.normal(0, 8) + log_uniform(style, 1, 30) * noise(rng, size, grain, stretch)
    canvas = np.ascontiguousarray(canvas + 8 * noise(rng, size, 200), np.float32)
    if kind == "clutter":
        inks, width = [colour(style).tolist() for _ in range(3)], int(style.integers(1, 9))
        for _ in range(style.integers(8, 60)):
            start, reach = rng.integers(0, size), rng.integers(-1, 2, 2) * rng.integers(5, 200)
            draw = cv2.line if rng.random() < 0.8 else cv2.rectangle
            draw(canvas, start.tolist(), (start + reach).tolist(), inks[rng.integers(3)], width)
    return canvas


def outline(kind: str, rng: Generator) -> NDArray:
    """A `(SPRITE, SPRITE)` mask in [0, 1]."""
    mask, half = np.zeros((SPRITE, SPRITE), np.uint8), SPRITE // 2
    if kind == "ellipse":
        cv2.circle(mask, (half, half), half - 2, 255, -1)
    elif kind == "rectangle":
        mask[2:-2, 2:-2] = 255
    elif kind in ("polygon", "blob"):
        corners = rng.integers(4, 12) if kind == "polygon" else 48
        angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
        radii = rng.uniform(0.45, 1, corners)
        if kind == "blob":
            radii = np.clip(0.7 + 0.15 * noise(rng, (corners, 1), 9).ravel(), 0.2, 1)
        points = half + (half - 2) * radii * [np.cos(angles), np.sin(angles)]
        cv2.fillPoly(mask, [points.T.astype(np.int32)], 255)
    elif kind == "stroke":
        along = np.linspace(-1, 1, 12)
        points = half + np.array([along * (half - 8), rng.normal(0, 14) * (along**2 - 0.5)])
        cv2.polylines(mask, [points.T.astype(np.int32)], False, 255, int(rng.integers(3, 20)))
    elif kind == "bars":
        cv2.ellipse(mask, (half, half), (int(rng.integers(5, 18)), half - 2), 0, 0, 360, 255, -1)
        for _ in range(rng.integers(1, 4)):
            y, (dx, dy) = int(rng.integers(20, 76)), rng.integers([12, -16], [42, 16]).tolist()
            for side in (-dx, dx):
                cv2.line(mask, (half, y), (half + side, y + dy), 255, 6 + abs(dy) // 2)
    else:
        word = "".join(rng.choice(list(ascii_letters), rng.integers(2, 6)))
        wide = np.zeros((SPRITE, 4 * SPRITE), np.uint8)
        cv2.putText(wide, word, (6, 66), int(rng.integers(5)), 2, 255, int(rng.integers(3, 9)))
        x, y, w, h = cv2.boundingRect(wide)
        mask = cv2.resize(wide[y : y + h, x : x + w], mask.shape)
    return mask.astype(np.float32) / 255


def sprites(
    style: Generator, rng: Generator, texture: Texture
) -> Iterator[tuple[NDArray, NDArray]]:
    """Endless objects of one kind: colours and masks. A stain's colours are added to the scene."""
    shapes = ["ellipse", "rectangle", "polygon", "blob", "stroke", "bars", "word"]
    shape = style.choice(shapes, p=[0.28, 0.12, 0.1, 0.2, 0.1, 0.13, 0.07])
    fill = style.choice(["paint", "photo", "stain"], p=[0.4, 0.35, 0.25])
    inner, rim, power = colour(style), colour(style), log_uniform(style, 0.3, 4)
    rim += style.choice([0, 0.7, 0.9]) * (inner - rim)
    grain, rough = log_uniform(style, 2, 40), log_uniform(style, 2, 35)
    shift = style.choice([-1, 1]) * log_uniform(style, 10, 90)
    piece, seed, rigid = texture(style, True), style.integers(2**32), style.random() < 0.5
    size, tint = (SPRITE, SPRITE), log_uniform(style, 2, 30)
    while True:
        mask = outline(shape, default_rng(seed) if rigid else rng)
        speckle = rough * noise(rng, size, grain)
        if fill == "stain":
            yield (shift + 1.5 * speckle).repeat(3, 2), -cv2.GaussianBlur(mask, (0, 0), power)
            continue
        if fill == "photo":
            colours = cv2.resize(piece, size, interpolation=cv2.INTER_AREA)
        else:
            depth = cv2.distanceTransform((mask > 0).view(np.uint8), cv2.DIST_L2, 3)
            colours = rim + (inner - rim) * (depth / depth.max())[..., None] ** power + speckle
        yield colours + rng.normal(0, tint, 3), mask


def scatter(
    canvas: NDArray,
    placed: NDArray,
    large: bool,
    style: Generator,
    rng: Generator,
    texture: Texture,
) -> NDArray:
    """Draw objects of one kind, mostly clear of the boxes `placed`, and return their boxes."""
    size = np.array(canvas.shape[1::-1])
    side = PATCH * log_uniform(style, *((3, 15) if large else (1.1, 8)))
    spread = style.choice([0.05, 0.15, 0.4])
    aspect = log_uniform(style, 1, 4) if style.random() < 0.45 else 1
    angle, turn = style.choice([0, 90]), style.choice([3, 15, 180])
    layout, gap = style.choice(["apart", "touching", "rows"]), style.uniform(0.85, 1.35)
    most = min(log_uniform(style, 2, 60), 0.6 * size.prod() / side**2)
    margin, shadow = style.choice([0, 0, 0, 0, 0.1, 0.25]), style.choice([0, 0, 0.4])
    objects = sprites(style, rng, texture)
    boxes, centres = np.zeros((0, 4)), [rng.uniform(0, size)]
    heading = rng.uniform(0, 2 * np.pi)
    count = max(1, round(most * rng.uniform(0.3, 1)))
    for _ in range(4 * count):
        centre = rng.uniform(0, size)
        if layout != "apart" and rng.random() < 0.9:
            way = heading + np.pi / 2 * rng.integers(4) if layout == "rows" else rng.uniform(0, 7)
            centre = rng.choice(centres) + gap * side * np.array([np.cos(way), np.sin(way)])
        scale = side / SPRITE * np.exp(rng.normal(0, spread))
        move = cv2.getRotationMatrix2D((0, 0), angle + rng.uniform(-turn, turn), scale)
        move[:, :2] *= np.exp(rng.normal(0, spread / 2)) * np.array([aspect**0.5, aspect**-0.5])
        move[:, 2] = centre - move[:, :2].sum(axis=1) * SPRITE / 2
        colours, mask = next(objects)
        alpha = cv2.warpAffine(mask, move, size.tolist())
        x, y, w, h = cv2.boundingRect((abs(alpha) > 0.4).view(np.uint8))
        box, others = np.array([[x, y, x + w, y + h]]), np.concatenate([placed, boxes])
        shared = intersection(box, others) / np.maximum(np.minimum(area(box), area(others)), 1)
        if min(w, h) < 4 or shared.max(initial=0) > 0.3:
            continue
        paint = cv2.warpAffine(colours.astype("f4"), move, size.tolist(), borderMode=1)
        if alpha.min() < 0:
            canvas -= alpha[..., None] * paint
        else:
            canvas *= 1 - shadow * np.roll(alpha, int(side / 8), (0, 1))[..., None]
            canvas += alpha[..., None] * (paint - canvas)
        boxes, centres = np.concatenate([boxes, box]), [*centres, centre]
        if len(boxes) == count:
            break
    return boxes + margin * side * np.array([-1, -1, 1, 1])


def scene(
    family: int, large: bool, rng: Generator, size: tuple[int, int], texture: Texture
) -> tuple[NDArray, NDArray, NDArray]:
    """The pixels, the boxes in pixels, and the kind of each box."""
    style = default_rng([family, 0])
    kinds, grey = style.choice([1, 1, 2, 2, 3]), style.random() < 0.25
    blur, grain = log_uniform(style, 0.3, 1.6), log_uniform(style, 0.5, 8)
    canvas = backdrop(style, rng, size, texture).astype(np.float32)
    boxes, labels = np.zeros((0, 4)), []
    for kind in range(kinds):
        own = scatter(canvas, boxes, large, default_rng([family, kind + 1]), rng, texture)
        boxes, labels = np.concatenate([boxes, own]), labels + [kind] * len(own)
    canvas = cv2.GaussianBlur(canvas, (0, 0), blur) + grain * noise(rng, size, 2)
    if grey:
        canvas[:] = canvas.mean(axis=2, keepdims=True)
    return canvas.clip(0, 255).astype(np.uint8), boxes, np.array(labels, int)
