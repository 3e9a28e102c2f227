"""Folding from Python: the three solvers, the run folder, and resuming."""

import dataclasses
import itertools
import re
import runpy
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from Bio.PDB import PDBParser
from Bio.SeqUtils import seq1
from folds import LATTICES, TWENTY, naive_energy, optimum
from helpers import ROOT, metrics
from PIL import Image

import playout
from playout import fold
from playout.problems.folding.agents import rollout
from playout.problems.folding.config import FoldConfig
from playout.problems.folding.protein import Protein

LONGER = "P2HP2H2P2H2P5H10P6H2P2H2P2HP2H5"


def folded(source, **settings):
    """The result, once the naive twin agrees with each energy."""
    result = fold(source, quiet=True, **settings)
    for one in result.folds:
        model = result.lattice, result.energy_model
        assert naive_energy(one.sequence, one.coordinates, *model) == one.energy
    return result


@pytest.mark.parametrize("algo", ["remc", "swarm"])
@pytest.mark.parametrize(
    ("sequence", "lattice", "energy"),
    [("HPHPPHHPH", "square", "hp"), ("AKLDVGKE", "square", "hhpnx"), ("HPHHPPH", "cubic", "hp"),
     ("LKADL", "fcc", "hhpnx")],
)  # fmt: skip
def test_it_finds_what_enumeration_finds(algo, sequence, lattice, energy):
    result = folded(sequence, lattice=lattice, energy=energy, algo=algo, steps=50_000)
    assert result.folds[0].energy == optimum(sequence, lattice, energy)


@pytest.mark.parametrize("algo", ["remc", "swarm"])
def test_the_20_mer_stops_at_its_record(algo):
    result = folded(TWENTY, algo=algo, stop_at=-9, steps=10**7)
    assert (result.folds[0].energy, result.stop_reason) == (-9, "stop_at")
    rows = metrics(result.run)
    assert all({"event", "steps", "seconds", "energy", "record"} <= row.keys() for row in rows)
    assert rows[-1]["steps"] == result.steps < 10**7


@pytest.mark.parametrize("algo", ["remc", "swarm", "mean-field"])
@pytest.mark.parametrize("lattice", LATTICES)
def test_chains_with_nothing_to_gain_end_at_once(algo, lattice):
    Path("few.txt").write_text("H\nHP\nHPP\nP30\n")
    result = folded("few.txt", algo=algo, lattice=lattice)
    assert [one.energy for one in result.folds] == [0] * 4
    assert (result.steps, result.stop_reason) == (0, "optimal")


def test_three_residues_can_touch_only_on_fcc():
    assert [folded("HPH", lattice=name).folds[0].energy for name in LATTICES] == [0, 0, -1]


@pytest.mark.parametrize(("algo", "steps"), [("remc", 300_000), ("swarm", 20_000)])
def test_a_chain_of_1000(algo, steps):
    assert folded("(HPPHHPHPPH)100", algo=algo, steps=steps).folds[0].energy < -30


def test_threads_and_a_resume_do_not_change_the_fold():
    whole = folded(LONGER, lattice="cubic", steps=640_000, workers=1).folds[0]
    part = folded(LONGER, lattice="cubic", steps=64_000, workers=3)
    resumed = playout.resume(part, steps=640_000, workers=2, quiet=True).folds[0]
    assert part.folds[0].energy > whole.energy
    assert (resumed.coordinates, resumed.steps) == (whole.coordinates, 640_000)
    assert folded(LONGER, lattice="cubic", steps=640_000, seed=1).folds[0] != whole


def test_a_run_can_be_moved_extended_loaded_and_scored():
    Path("two.fa").write_text(f">a\n{LONGER}\n>b\n{TWENTY}\n")
    first = folded("two.fa", effort=1e-5, out="a")
    Path("a").rename("b")
    Path("two.fa").unlink()
    assert playout.resume("b", quiet=True).steps == first.steps
    result = playout.resume("b", minutes=0.01, quiet=True)
    assert result.stop_reason == "minutes"
    assert all(new.steps > old.steps for new, old in zip(result.folds, first.folds, strict=True))
    assert playout.load("b") == result.folds
    assert playout.evaluate("b").returns == [-one.energy for one in result.folds]
    with pytest.raises(playout.PlayoutError, match=r"--actors .* is a fold"):
        playout.resume("b", actors=2)


def test_the_default_budget_is_finite_and_the_saved_config_repeats_a_run():
    first = folded("HPHPPHHPHH", seed=4, out="a")
    assert first.stop_reason == "steps"
    assert folded("HPHPPHHPHH", config="a/config.toml").folds[0].coordinates == (
        first.folds[0].coordinates
    )
    assert folded("HPHPPHHPHH", config="a/config.toml", steps=77).steps == 77


@pytest.mark.parametrize("lattice", LATTICES)
def test_the_files_show_the_fold_and_keep_a_name_as_text(lattice):
    name = '../../<script>&"é\x1b[2J'
    Path("in.fa").write_text(f">{name}\nMKVLAEDW\n", "utf-8")
    (one,) = folded("in.fa", lattice=lattice, energy="hhpnx", steps=9000, out="a").folds
    assert sorted(path.name for path in Path().iterdir()) == ["a", "in.fa"]
    assert one.name == name.replace("\x1b", " ") and Path(one.pdb) == Path("a/fold-1.pdb")

    residues = list(PDBParser(PERMISSIVE=False).get_structure("", one.pdb).get_residues())
    assert "".join(seq1(residue.resname) for residue in residues) == "MKVLAEDW"
    scale = 3.8 / np.linalg.norm(np.subtract(*one.coordinates[:2]))
    for i, j in itertools.combinations(range(8), 2):
        apart = np.linalg.norm(np.subtract(one.coordinates[i], one.coordinates[j]))
        assert residues[i]["CA"] - residues[j]["CA"] == pytest.approx(scale * apart, abs=0.01)

    svg, png = ET.parse(one.svg).getroot(), Image.open(one.picture)
    assert svg.find("{*}text").text.endswith(one.name) and not svg.findall(".//{*}script")
    for disc in svg.findall("{*}circle")[-1:]:  # The PNG shows what the SVG puts in front.
        pixel = png.getpixel([int(float(disc.get(axis))) for axis in ("cx", "cy")])
        assert f"#{bytes(pixel).hex()}" == disc.get("fill")
    assert len(svg.findall("{*}circle")) == 2 * 8 + 1 + 2 * len(set(one.classes))


def test_many_sequences_in_a_short_time_are_all_searched_and_get_small_pictures():
    Path("many.txt").write_text(f"{LONGER * 3}\n" * 40)
    result = folded("many.txt", minutes=0.02)
    assert result.stop_reason == "minutes"
    assert all(one.steps > 0 and one.energy < 0 for one in result.folds)
    assert all(max(Image.open(one.picture).size) <= 500 for one in result.folds)


def test_work_stops_once_the_time_is_overrun_and_a_resume_does_the_rest(monkeypatch):
    Path("many.txt").write_text(f"{TWENTY}\n" * 30)
    with monkeypatch.context() as patch:
        patch.setattr("playout.problems.folding.task._OVERRUN_SECONDS", 0)
        cut = folded("many.txt", minutes=1e-6)
    assert [one.steps > 0 for one in cut.folds] == [True] + [False] * 29
    assert not any(one.picture for one in cut.folds)
    assert playout.resume(cut, quiet=True).folds[0].picture
    assert all(one.picture for one in playout.resume(cut, steps=99_000, quiet=True).folds)


def test_a_callback_stops_the_run_and_a_refused_resume_changes_nothing():
    result = folded(LONGER, steps=640_000, out="a", callbacks=[lambda e: e.name == "best"])
    assert result.stop_reason == "callback" and 0 < result.steps < 640_000

    def files():
        return {path: path.read_bytes() for path in Path("a").rglob("*") if path.is_file()}

    before = files()
    with pytest.raises(playout.PlayoutError, match="is the new total"):
        playout.resume("a", steps=1)
    assert files() == before
    resumed, whole = playout.resume("a", quiet=True), folded(LONGER, steps=640_000)
    assert resumed.folds[0].coordinates == whole.folds[0].coordinates


def test_a_setting_of_another_algorithm_is_named(capsys):
    fold("HPH", walkers=8, replicas=3, out="a")
    notices = [line for line in capsys.readouterr().err.splitlines() if "no effect" in line]
    assert notices == ["walkers is a setting of swarm, so it has no effect on remc."]
    fold("HPH", config="a/config.toml", algo="swarm")
    assert capsys.readouterr().err.count("no effect") == 1  # Of replicas, not the temperatures.


def test_agents_learn_resume_and_are_evaluated_on_fresh_starts():
    part = folded(TWENTY, algo="mean-field", steps=30_000, width=16)
    result = playout.resume(part, steps=60_000, quiet=True)
    assert naive_energy(TWENTY, result.folds[0].coordinates) == result.folds[0].energy <= -7
    trained = playout.evaluate(result, episodes=8)

    def at_random(_envs, view, rng):
        return (rng.random(view["mask"].shape) * view["mask"]).argmax(axis=1)

    protein, config = Protein.parse(TWENTY, "square", "hp", False), FoldConfig()
    random = rollout(protein, config, at_random, 8, config.rounds, 0).energies.min(axis=0)
    assert len(trained.returns) == 8 and trained.mean_return > -random.mean() + 1.5


def test_the_manual_names_every_setting_and_its_example_runs(capsys):
    page = (ROOT / "docs/folding.md").read_text("utf-8")
    assert [f.name for f in dataclasses.fields(FoldConfig) if f"`{f.name}`" not in page] == []
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert capsys.readouterr().out.split()[0] == "-9"
    runpy.run_path(str(ROOT / "examples/fold_lattices.py"), run_name="__main__")
    energies = [int(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(energies) == 3 and 0 > energies[0] > energies[1] > energies[2]
