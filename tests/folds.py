"""Naive twins for the folding tests. They share nothing with the package."""

import itertools

TWENTY = "HPHPPHHPHPPHPHHPPHPH"
LATTICES = ("square", "cubic", "fcc")
ACIDS = "ACDEFGHIKLMNPQRSTVWY"

_GROUPS = {"h": "AV", "H": "GILMFPW", "P": "RHK", "N": "DE", "X": "CNQSTY"}
_HHPNX = {"hh": 2, "Hh": -4, "HH": -3, "PP": 1, "NN": 1, "NP": -1}


def contact(a, b, energy, amino):
    if amino:
        a, b = (next(kind for kind, acids in _GROUPS.items() if x in acids) for x in (a, b))
    if energy == "hp":
        return -(a in "hH" and b in "hH")
    return _HHPNX.get("".join(sorted(a + b)), 0)


def touch(p, q, lattice):
    return sum((a - b) ** 2 for a, b in zip(p, q, strict=True)) == (2 if lattice == "fcc" else 1)


def own_energies(sequence, coordinates, lattice="square", energy="hp"):
    """Each residue's contact energy. It fails if the chain is broken or meets itself."""
    points = [tuple(map(int, point)) for point in coordinates]
    assert len(set(points)) == len(points) == len(sequence)
    assert all(touch(p, q, lattice) for p, q in itertools.pairwise(points))
    own, amino = [0] * len(points), bool(set(sequence) - set("HP"))
    for i, j in itertools.combinations(range(len(points)), 2):
        if j > i + 1 and touch(points[i], points[j], lattice):
            value = contact(sequence[i], sequence[j], energy, amino)
            own[i], own[j] = own[i] + value, own[j] + value
    return own


def naive_energy(sequence, coordinates, lattice="square", energy="hp"):
    return sum(own_energies(sequence, coordinates, lattice, energy)) // 2


def every_fold(length, lattice):
    """All self-avoiding walks with one given first step."""
    origin = (0,) * (2 if lattice == "square" else 3)
    near = itertools.product((-1, 0, 1), repeat=len(origin))
    steps = [step for step in near if touch(origin, step, lattice)]
    walks = [[origin, steps[0]][:length]]
    for _ in range(length - 2):
        grown = ([*w, tuple(map(sum, zip(w[-1], s, strict=True)))] for w in walks for s in steps)
        walks = [walk for walk in grown if walk[-1] not in walk[:-1]]
    return walks


def optimum(sequence, lattice, energy):
    return min(
        naive_energy(sequence, w, lattice, energy) for w in every_fold(len(sequence), lattice)
    )
