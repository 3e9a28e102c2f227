"""Every kind of run ends, resumes, extends, reports and loads in the same way."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from every_kind import CASES
from helpers import ROOT, metrics

import playout
from playout.kinds import KINDS

pytestmark = pytest.mark.unoptimized


def files_of(run):
    paths = (path for path in Path(run).rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in paths}


@pytest.mark.skipif(os.name != "posix", reason="it sends POSIX signals")
@pytest.mark.parametrize("kind", KINDS)
def test_a_run_survives_every_ending(kind):
    case, events = CASES[kind], []
    resume = partial(playout.resume, "run", quiet=True, **case.code)
    (unit,) = case.more

    unbroken = case.make(out="unbroken", callbacks=[events.append], quiet=True)
    assert unbroken.stop_reason in (unit, "optimal")
    logged = [(run, row) for run in dict.fromkeys(e.run for e in events) for row in metrics(run)]
    assert [(event.run, event.metrics) for event in events] == logged != []
    assert all(event.name == event.metrics["event"] for event in events)

    assert case.make(out="run", callbacks=[lambda _: True], quiet=True).stop_reason == "callback"

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        sent = []
        with pytest.raises(playout.Interrupted) as caught:
            resume(callbacks=[lambda _: sent or sent.append(0) or signal.raise_signal(number)])  # noqa: B023
        assert caught.value.result.stop_reason == "interrupted"

    with pytest.raises(ZeroDivisionError) as caught:
        resume(callbacks=[lambda _: 1 / 0])
    assert caught.traceback[-1].name == "<lambda>" and "is saved" in caught.value.__notes__[0]

    killed = subprocess.run([sys.executable, ROOT / "tests/every_kind.py", kind], timeout=300)
    assert killed.returncode == -signal.SIGKILL
    assert "unfinished</td>" in Path(playout.report("run", "stopped.html")).read_text("utf-8")

    result = resume()
    assert result.stop_reason == unbroken.stop_reason
    answer = case.answer(playout.load("run"))
    if case.exact:
        assert getattr(result, unit) == getattr(unbroken, unit)
        assert answer == case.answer(playout.load(unbroken))
    assert answer

    with pytest.raises(playout.PlayoutError, match=f"Give --{unit} in its place"):
        resume(**{"samples" if unit == "steps" else "steps": 9})
    before = files_of("run")
    for refused in (
        {unit: 1},
        {"minutes": -1},
        {"iterations" if unit != "iterations" else "steps": 9},
    ):
        with pytest.raises(playout.PlayoutError):
            resume(**refused)
        assert files_of("run") == before

    assert getattr(resume(**case.more), unit) > getattr(result, unit)
    assert "unfinished</td>" not in Path(playout.report("run", "finished.html")).read_text("utf-8")
    assert case.answer(playout.load("run"))
