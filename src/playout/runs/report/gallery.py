"""The pictures in runs' folders, put inside the page."""

import base64
import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

from playout.errors import PlayoutError
from playout.runs.reading import read_up_to
from playout.runs.report.markup import counted, tag
from playout.runs.report.records import Record, natural_sort_key

MAX_PICTURE_BYTES = 4 * 2**20
MAX_TOTAL_BYTES = 24 * 2**20
MAX_PER_RUN = 24

# An SVG goes in an <img> like the others, where a browser runs no script and fetches nothing.
_FORMATS = {
    ".png": ("image/png", rb"\x89PNG"),
    ".gif": ("image/gif", rb"GIF8"),
    ".jpg": ("image/jpeg", rb"\xff\xd8"),
    ".jpeg": ("image/jpeg", rb"\xff\xd8"),
    ".svg": ("image/svg+xml", rb"(?s).*?<svg\b"),
}


class Gallery:
    """Embeds pictures up to a page's limit in bytes. Those left out are added to `notes`."""

    def __init__(self, notes: list[str]) -> None:
        self._notes, self._bytes_left = notes, MAX_TOTAL_BYTES

    def figures(self, runs: Iterable[Record]) -> list[Element]:
        figures = []
        for run in runs:
            paths = _pictures(run.folder.path)
            if extra := paths[MAX_PER_RUN:]:
                self._notes.append(
                    f"{run.name}: {counted(len(extra), 'picture')} left out, past the limit of "
                    f"{MAX_PER_RUN} a run."
                )
            for path in paths[:MAX_PER_RUN]:
                name = f"{run.name}/{path.relative_to(run.folder.path).as_posix()}"
                try:
                    image = tag("img", src=self._data_uri(path), alt="A picture from the run")
                except PlayoutError as reason:
                    self._notes.append(f"{name} is left out: {reason}.")
                else:
                    figures.append(tag("figure", image, tag("figcaption", name)))
        return figures

    def _data_uri(self, path: Path) -> str:
        kind, signature = _FORMATS[path.suffix.lower()]
        try:
            data = read_up_to(path, MAX_PICTURE_BYTES)
        except PlayoutError:
            raise PlayoutError("it cannot be read") from None
        if len(data) > MAX_PICTURE_BYTES:
            raise PlayoutError(f"it is over the limit of {MAX_PICTURE_BYTES // 2**20} MiB")
        if not re.match(signature, data):
            raise PlayoutError("it is not the picture that its name says")
        if len(data) > self._bytes_left:
            raise PlayoutError(f"a page holds {MAX_TOTAL_BYTES // 2**20} MiB of pictures at most")
        self._bytes_left -= len(data)
        return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _pictures(folder: Path) -> list[Path]:
    """Those in the folder or one level down. A link could put any file on a page that is shared."""
    paths = [
        path
        for path in sorted([*folder.glob("*"), *folder.glob("*/*")], key=natural_sort_key)
        if path.suffix.lower() in _FORMATS
        and not path.name.startswith(".")
        and path.is_file()
        and path.resolve() == folder.resolve() / path.relative_to(folder)
    ]
    drawn_twice = {path.with_suffix(".svg") for path in paths if path.suffix == ".png"}
    return [path for path in paths if path not in drawn_twice]
