import os
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playout import PlayoutError
from playout.runs.metrics import read_rows
from playout.runs.reading import encoding_of, read_whole


def test_a_file_or_a_pipe_is_read_as_far_as_the_limit():
    Path("file").write_bytes(b"abcd")
    assert read_whole("file", 4, "program") == b"abcd"
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[b"abcd"], daemon=True).start()
    for name in ("file", "pipe"):
        with pytest.raises(PlayoutError, match=f"The program {name} is larger than the limit"):
            read_whole(name, 3, "program")
    for name in ("absent", ".", "x" * 300):
        with pytest.raises(PlayoutError, match="Cannot read the program"):
            read_whole(name, 3, "program")


@given(st.text(), st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]))
def test_marked_text_reads_back(text, encoding):
    data = f"\N{BOM}{text}".encode(encoding)
    assert data.decode(encoding_of(data)) == text


def test_metrics_cut_at_any_byte_give_the_rows_that_are_whole():
    data = b"".join(b'{"steps": %d, "return": %d}\r\n' % (n, 100 + n) for n in range(3))
    for cut in range(len(data) + 1):
        Path("metrics.jsonl").write_bytes(data[:cut])
        rows = [(row.position, row.values) for row in read_rows(Path("metrics.jsonl"))]
        assert rows == [({"steps": n}, {"return": 100 + n}) for n in range(data[:cut].count(b"}"))]
