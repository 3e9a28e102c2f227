"""Train the toric decoders that ship, and put them into the package. Each grows from the last."""

import shlex
import tempfile

from benchmarks.common import note, parser, playout, table
from playout.problems.toric.stored import SHIPPED_OWNER, run_model, shipped_path, spec_of
from playout.runs.files import write_tree

FLAGS = {
    5: "--distance 5 --steps 600000",
    7: "--distance 7 --steps 400000 --start-from 5 --learning-rate 0.001",
    9: "--distance 9 --steps 250000 --start-from 7 --learning-rate 0.001",
    3: "--distance 3 --steps 2000000 --start-from 5",
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--distance", type=int, nargs="+", choices=FLAGS, default=list(FLAGS))
    rows = []
    for distance in arguments.parse_args().distance:
        command = f"playout toric train {FLAGS[distance]}"
        with tempfile.TemporaryDirectory() as run:
            result = playout(*shlex.split(command)[1:], "--out", run)
            model = run_model(run)
            path = shipped_path(model.architecture.distance)
            spec = spec_of(model.architecture, model.algo)
            tree = {"spec": spec, "weights": model.weights, "command": command}
            write_tree(path, tree, SHIPPED_OWNER)
        size = f"{path.stat().st_size / 1000:.0f} kB"
        rows.append([distance, f"`{command}`", f"{result['wall'] / 60:.1f}", size])
        note(*rows[-1], f"(the weights of step {result['best_steps']:,})")
    table(["d", "Command", "Minutes", "Size"], rows)


if __name__ == "__main__":
    main()
