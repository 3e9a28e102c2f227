"""The wave on its defaults, once on each of 50 Atari games, beside the best earlier planner.

The games and the other columns of atari_planning.csv are from the table that Hernández Cerezo and
Duran Ballester published with "Fractal AI" (2018). A game takes two or three CPU-minutes. Each
result is added to `--results` as it comes, and a game that is there already is not planned again.
"""

import csv
import functools
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.common import parser, table
from benchmarks.planning.judged import judged, known

HERE = Path(__file__).parent
SEED = 200  # Tuning used the seeds 0 and 100, on these games.
TUNED = {
    "Breakout", "DoubleDunk", "Enduro", "FishingDerby", "Frostbite", "MontezumaRevenge", "MsPacman",
    "Seaquest", "SpaceInvaders", "Zaxxon",
}  # fmt: skip


def main() -> None:
    with (HERE / "atari_planning.csv").open(encoding="utf-8") as file:
        earlier = {row["game"]: float(row["best_earlier_planner"]) for row in csv.DictReader(file)}
    arguments = parser(__doc__)
    arguments.add_argument(
        "--games", nargs="*", choices=earlier, default=list(earlier), metavar="GAME",
        help="plan only these; with none, only print the table",
    )  # fmt: skip
    arguments.add_argument("--results", type=Path, default=HERE / "atari_results.jsonl")
    arguments.add_argument("--jobs", type=int, default=1, help="games to plan at once")
    options = arguments.parse_args()
    plan = functools.partial(judged, options.results, again=False, seed=SEED)
    with ProcessPoolExecutor(options.jobs) as pool:
        list(pool.map(plan, [f"ALE/{game}-v5" for game in options.games]))
    rows, level = [], 0
    for game, theirs in earlier.items():
        if result := known(options.results, f"ALE/{game}-v5", seed=SEED):
            level += result["score"] >= theirs
            numbers = (result["score"], theirs, result["steps"], result["samples"])
            rows.append([game + " (tuned)" * (game in TUNED), *(f"{n:,.0f}" for n in numbers)])
    table(["Game", "Playout", "Best earlier planner", "Frames played", "Frames searched"], rows)
    print(f"\nLevel or ahead on {level} of the {len(rows)} that have been run, of {len(earlier)}.")


if __name__ == "__main__":
    main()
