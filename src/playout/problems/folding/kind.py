"""Runs of kind `fold`: how one starts, and what `resume`, `load` and `evaluate` do with it."""

import contextlib
from collections.abc import Iterator, Mapping

from playout.problems.folding.config import ADJUSTABLE, FoldConfig
from playout.problems.folding.reading import Source, read_records
from playout.problems.folding.results import Fold
from playout.problems.folding.state import sequence_states
from playout.problems.folding.task import FoldTask
from playout.runs.budget import Changes, extended
from playout.runs.folder import RunFolder, RunPath
from playout.runs.results import Evaluation
from playout.runs.task import Kind, Say


@contextlib.contextmanager
def start(
    source: Source, out: RunPath | None, settings: Mapping[str, object], say: Say
) -> Iterator[FoldTask]:
    asked = FoldConfig.build(settings)
    records = read_records(source, asked.amino)
    asked.check_size(max(len(record.sequence) for record in records))
    config = asked.resolved(len(records))
    for notice in config.unused_settings():
        say(notice)
    spec = {"records": [record._asdict() for record in records]}
    with RunFolder.create(out, f"fold-{config.lattice}", "fold", config, spec) as folder:
        yield FoldTask(folder, config, None, say)


@contextlib.contextmanager
def resume(folder: RunFolder, changes: Changes, say: Say) -> Iterator[FoldTask]:
    """New limits replace `effort`, and a time budget that was the default or has been used."""
    checkpoint, config = folder.load_checkpoint(), _config(folder)
    if changes.keys() & {"steps", "minutes"}:
        default = config.minutes == config.default_minutes(len(folder.spec["records"]))
        lifted = default or (checkpoint and checkpoint["stop_reason"] == "minutes")
        config = config.replace({"effort": None, "minutes": None if lifted else config.minutes})
    done = checkpoint and checkpoint | {"steps": max(e["steps"] for e in checkpoint["entries"])}
    task = FoldTask(folder, extended(config, done, changes), checkpoint, say)
    for sequence in task.sequences:
        if changes.keys() - {"workers"} and sequence.reason != "optimal":
            sequence.reason = None
        for name in sequence.parts if sequence.reason is None else ():
            folder.load_part(name)  # A damaged part is refused before anything is written.
    yield task


def load(folder: RunFolder) -> list[Fold]:
    sequences = sequence_states(folder, _config(folder), folder.load_policy())
    return [sequence.fold() for sequence in sequences]


def evaluate(folder: RunFolder, seeds: range) -> Evaluation:
    """A return is minus an energy.

    Trained agents fold each of their sequences from a fresh start for each seed, and are scored
    by the lowest energy of the episode. Otherwise each stored fold is scored again, once.
    """
    config = _config(folder)
    episodes: list[tuple[int, int]] = []  # The return and length of each.
    for sequence in sequence_states(folder, config, folder.load_policy()):
        protein = sequence.protein
        if sequence.weights is None:
            episodes.append((-protein.energy(sequence.coordinates), len(protein) - 1))
            continue
        from playout.problems.folding.agents import rollout, trained_policy

        policy = trained_policy(protein, config, sequence.weights)
        for seed in seeds:
            energies = rollout(protein, config, policy, 1, config.rounds, seed).energies
            episodes.append((-energies.min(), config.rounds))
    returns, lengths = zip(*episodes, strict=True)
    return Evaluation.of(folder.path, returns, lengths, seeds.start)


def _config(folder: RunFolder) -> FoldConfig:
    return folder.config(FoldConfig, ADJUSTABLE).resolved(len(folder.spec["records"]))


KIND = Kind("a fold", "fold", ADJUSTABLE, resume, load, evaluate)
