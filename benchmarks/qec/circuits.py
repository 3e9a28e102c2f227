"""Stim's generated circuits, and devices that differ from them."""

import numpy as np
import stim

SURFACE = "surface_code:rotated_memory_z"
COLOUR = "color_code:memory_xyz"


def generated(task: str, distance: int, p: float, rounds: int | None = None) -> stim.Circuit:
    """With d rounds, and all four noise settings at p."""
    return stim.Circuit.generated(
        task,
        distance=distance,
        rounds=rounds or distance,
        after_clifford_depolarization=p,
        after_reset_flip_probability=p,
        before_measure_flip_probability=p,
        before_round_data_depolarization=p,
    )


def device(circuit: stim.Circuit, seed: int, each_round: bool) -> stim.Circuit:
    """Each gate's noise gets a log-normal factor (σ = 1): for good, or anew in each round."""
    rng, factors, result = np.random.default_rng(seed), {}, stim.Circuit()
    before = ""
    for instruction in circuit.flattened():
        name = instruction.name
        if name not in ("DEPOLARIZE1", "DEPOLARIZE2", "X_ERROR", "Z_ERROR"):
            result.append(instruction)
            before = name
            continue
        for targets in instruction.target_groups():
            gate = before, name, *(target.value for target in targets)
            if each_round or gate not in factors:
                factors[gate] = rng.lognormal()
            result.append(name, targets, min(0.4, instruction.gate_args_copy()[0] * factors[gate]))
    return result
