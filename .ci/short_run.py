"""A brief use of each dependency, in one process. `.ci/versions` runs it on other versions."""

import contextlib
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import playout
from playout.cli.main import main

PROGRAM = Path(__file__).resolve().parent.parent / "examples/pipeline/hazards.s"
BRIEF = "--steps 200 --warmup 64 --hidden 8 --eval-episodes 1 --max-episode-steps 20"


def command(line: str, *paths: Path) -> None:
    if main([*line.split(), *map(str, paths)]):
        sys.exit(f"`playout {line}` failed.")


def check() -> None:
    command(f"train CartPole-v1 {BRIEF} --tensorboard --out runs/dqn")
    command("eval runs/dqn --episodes 1 --video a.mp4")
    command(f"train Pendulum-v1 {BRIEF} --out runs/sac")
    for run, width in (("runs/dqn", 4), ("runs/sac", 3)):
        seen = np.linspace(-1, 1, width, dtype=np.float32)
        session = onnxruntime.InferenceSession(playout.export(run, "policy.onnx"))
        action = session.run(None, {"observation": seen[None]})[0][0]
        np.testing.assert_allclose(action, playout.load(run).act(seen), atol=1e-4)
    command("plan ALE/Boxing-v5 --samples 500 --out runs/plan")
    assert playout.solve("openspiel:kuhn_poker", out="runs/kuhn").exploitability < 1e-3
    assert playout.fold("(HP)2PH2PHP2HPH2P2HPH", stop_at=-9, out="runs/fold").folds[0].energy == -9
    command("toric bench --distance 3 --p 0.05 --shots 50 --plot bench.png")
    command("pipeline run --quiet --picture chart.png", PROGRAM)
    command("report runs --out report.html")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        check()
