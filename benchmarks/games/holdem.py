"""Hold'em: train for some minutes, and then play the baselines and local best response."""

import resource
import tempfile

from benchmarks.common import parser, playout, table


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--algo", default="deep-cfr", choices=["deep-cfr", "nfsp"])
    flags.add_argument("--minutes", type=float, default=20)
    flags.add_argument("--deals", type=int, default=100_000)
    flags.add_argument("--lbr-deals", type=int, default=4000)
    flags.add_argument("--out", help="keep the run here")
    args = flags.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = args.out or folder
        result = playout(
            "solve", "holdem", "--algo", args.algo, "--minutes", args.minutes, "--out", run
        )
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        judged = playout(
            "eval", run, "--episodes", args.deals, "--lbr-deals", args.lbr_deals, "--seed", 1
        )
    seconds, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(
        f"{result['iterations']:,} iterations of {args.algo} in {result['wall']:.0f} s "
        f"({seconds:.0f} CPU s), in {memory:.2f} GB at most.\n"
    )
    rows = [
        [
            f"{who} {m['opponent']}",
            f"{m['deals']:,}",
            f"{m['mean_return']:.2f}",
            f"{m['low']:.2f} to {m['high']:.2f}",
        ]
        for who, matches in (
            ("The bot, from", judged["matches"]),
            ("From the bot,", [judged["local_best_response"]]),
        )
        for m in matches
    ]
    table(["Who wins", "Duplicate deals", "Chips a hand", "95% interval"], rows)


if __name__ == "__main__":
    main()
