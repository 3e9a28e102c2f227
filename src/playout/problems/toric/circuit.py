"""The code as a Stim circuit: perfect checks, one round of noise, and the checks again."""

from playout.problems.toric.config import CodeConfig
from playout.problems.toric.lattice import lattice_of
from playout.runs.settings import check_argument

MAX_P = 0.75  # At this rate, depolarizing noise gives the maximally mixed state.


def circuit_text(code: CodeConfig, p: float) -> str:
    """Detector i is bit i of the syndrome, and the observables are the lattice's four loops.

    Vertex (r, c) has the coordinates (2c, 2r), and plaquette (r, c) has (2c + 1, 2r + 1). A logical
    X and its Z do not commute, so each is measured together with a reference qubit that is free of
    noise. That makes all four definite at once.
    """
    p = check_argument("p", p, float, 0, MAX_P)
    lattice = lattice_of(code.distance)
    d, qubits = lattice.distance, lattice.qubits
    products = [("X" if i < d * d else "Z", list(row)) for i, row in enumerate(lattice.support)]
    products += [
        ("Z" if i < 2 else "X", [*loop, qubits + i % 2]) for i, loop in enumerate(lattice.loops)
    ]
    measure = "MPP " + " ".join("*".join(f"{pauli}{q}" for q in row) for pauli, row in products)

    def change(index: int) -> str:
        return f"rec[{index - len(products)}] rec[{index - 2 * len(products)}]"

    places = [(layer, row, col) for layer in (0, 1) for row in range(d) for col in range(d)]
    lines = [f"# The toric code of distance {d}, with perfect measurements."]
    for index, (layer, row, col) in enumerate(places):
        lines.append(f"QUBIT_COORDS({2 * col + layer}, {2 * row + 1 - layer}) {index}")
    noise = f"{_channel(p, code.shares)} {' '.join(map(str, range(qubits)))}"
    lines += [measure, "TICK", noise, "TICK", measure]
    for index, (kind, row, col) in enumerate(places):
        lines.append(f"DETECTOR({2 * col + kind}, {2 * row + kind}, 0) {change(index)}")
    lines += [f"OBSERVABLE_INCLUDE({i}) {change(qubits + i)}" for i in range(len(lattice.loops))]
    return "\n".join(lines)


def _channel(p: float, shares: tuple[float, ...]) -> str:
    if len(set(shares)) == 1:
        return f"DEPOLARIZE1({p!r})"
    if max(shares) == 1:
        return f"{'XYZ'[shares.index(1)]}_ERROR({p!r})"
    return f"PAULI_CHANNEL_1({', '.join(repr(p * share) for share in shares)})"
