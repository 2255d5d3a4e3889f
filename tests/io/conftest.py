import io
import tarfile
import zipfile
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image


class Make:
    """Generates the inputs of these tests."""

    @staticmethod
    def scene(seed=0, width=96, height=64):
        """Smooth random colours: like a photo to a codec, and unlike any flip of itself."""
        coarse = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
        return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)

    @staticmethod
    def encode(image, kind="PNG", **options):
        buffer = io.BytesIO()
        image.save(buffer, kind, **options)
        return buffer.getvalue()

    def png(self, seed=0):
        return self.encode(self.scene(seed, 12, 8))

    def files(self, folder, names):
        """Write a mapping of names to bytes, or a different image under each name of a list."""
        if not isinstance(names, dict):
            names = {name: self.png(seed) for seed, name in enumerate(names)}
        for name, content in names.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return folder

    @staticmethod
    def tar(members, compression=""):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
            for name, content in members.items():
                info = tarfile.TarInfo(name)
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
        return buffer.getvalue()

    @staticmethod
    def zip(members, compression=zipfile.ZIP_DEFLATED):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", compression) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return buffer.getvalue()

    def footage(self, length, cuts=(), width=96, height=64):
        """Frames that pan over a scene, which changes at each cut."""
        starts = [0, *cuts]
        scenes = [np.asarray(self.scene(start, 2 * width, height)) for start in starts]
        shots = np.searchsorted(starts, range(length), "right") - 1
        return [np.roll(scenes[shot], 2 * n, axis=1)[:, :width] for n, shot in enumerate(shots)]

    @staticmethod
    def video(path, frames, codec="libx264", options=None, times=None, prepare=None, muxer=None):
        with av.open(str(path), "w", options=muxer or {}) as container:
            stream = container.add_stream(codec, 25, options={"g": "12", **(options or {})})
            stream.height, stream.width = frames[0].shape[:2]
            stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            stream.bit_rate, stream.codec_context.thread_count = 400_000, 1
            if prepare:
                prepare(stream)
            for number, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                frame.pts, frame.time_base = times[number] if times else number, Fraction(1, 25)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path


@pytest.fixture(scope="session")
def make():
    return Make()
