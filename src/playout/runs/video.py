"""Pictures of an episode as a video or a GIF."""

import itertools
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from playout.errors import PlayoutError, require
from playout.runs.files import replace_file

_GIF_FRAMES = 1000  # A GIF is put together in memory.
_GIF_RATE = 25
_WRITERS = {".gif": "PIL.Image", ".mp4": "imageio_ffmpeg"}


def as_picture(drawn: object) -> np.ndarray:
    picture = np.asarray(drawn)
    if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype != np.uint8:
        raise PlayoutError(
            "There is no picture to show: render must give uint8 [height, width, 3], as "
            "Gymnasium's render_mode rgb_array does. Leave out --video and --window."
        )
    return np.ascontiguousarray(picture)


def render_frame(render: Callable[[], object]) -> np.ndarray:
    """The picture that an environment draws, or an error that says what it needs."""
    try:
        drawn = render()
    except Exception as error:
        needs = """It may need --env-kwargs '{"render_mode": "rgb_array"}'"""
        if "pygame" in str(error):
            needs = 'In Playout\'s folder, run: pip install ".[video]"'
        if "mujoco" in repr(type(error)) + str(error).lower() and "MUJOCO_GL" not in os.environ:
            needs = "Without a screen, MuJoCo needs MUJOCO_GL=egl or osmesa"
        raise PlayoutError(
            f"The environment cannot be drawn ({type(error).__name__}: {error}). {needs}."
        ) from error
    return as_picture(drawn)


def check_video(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any slow work, a file that could not be written."""
    file = Path(path).expanduser()
    if file.suffix.lower() not in _WRITERS or file.is_dir():
        raise PlayoutError(f"--video takes a file that ends in .mp4 or .gif, not {path}.")
    require(_WRITERS[file.suffix.lower()], "A video", "video")
    existing = next(folder for folder in file.absolute().parents if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise PlayoutError(f"Cannot write {path}: {existing} is not a folder of yours.")
    return file


def stride(path: Path, frames: int, rate: float) -> tuple[int, float]:
    """The step between the frames to keep, and their rate of playback. A long GIF is sped up."""
    if path.suffix.lower() != ".gif":
        return 1, rate
    every = max(1, round(rate / _GIF_RATE), -(-frames // _GIF_FRAMES))
    return every, min(rate, _GIF_RATE) if every * _GIF_RATE > rate * 1.5 else rate / every


def write_video(path: Path, drawn: Iterable[object], rate: float) -> None:
    """Write the file whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder, "video" + path.suffix.lower()).absolute()
        (_gif if partial.suffix == ".gif" else _mp4)(partial, map(as_picture, drawn), rate)
        replace_file(partial, path)


def _gif(path: Path, pictures: Iterator[np.ndarray], rate: float) -> None:
    image = require("PIL.Image", "A video", "video")
    images = (image.fromarray(p).quantize(method=image.Quantize.FASTOCTREE) for p in pictures)
    next(images).save(path, save_all=True, append_images=images, duration=1000 / rate, loop=0)


def _mp4(path: Path, pictures: Iterator[np.ndarray], rate: float) -> None:
    first = next(pictures)
    writer = require("imageio_ffmpeg", "A video", "video").write_frames(
        str(path), first.shape[1::-1], fps=rate, macro_block_size=2, ffmpeg_log_level="error"
    )
    try:
        with warnings.catch_warnings():  # JAX warns of any fork, even one that only starts ffmpeg.
            warnings.filterwarnings("ignore", message=r"os\.fork\(\) was called")
            writer.send(None)
        for picture in itertools.chain([first], pictures):
            writer.send(picture)
    finally:
        writer.close()
