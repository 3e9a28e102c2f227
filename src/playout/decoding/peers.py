"""Other packages' decoders, to compare with."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from playout.decoding.models import flat_lines
from playout.errors import PlayoutError, require

if TYPE_CHECKING:
    import stim
    from scipy.sparse import spmatrix

Predictor = Callable[[np.ndarray], np.ndarray]
"""From detections `[shots, detectors]` to flips `[shots, observables]`."""

PACKAGES = {
    "matching": "pymatching",
    "correlated": "pymatching",
    "bposd": "ldpc",
    "belief-matching": "beliefmatching",
    "tesseract": "tesseract_decoder",
}
_OUTSIDE_THE_EXTRA = ("beliefmatching", "tesseract_decoder")


def require_peer(name: str) -> None:
    package = PACKAGES[name]
    try:
        require(package, f"Comparing with {name}", "qec")
    except PlayoutError:
        if package not in _OUTSIDE_THE_EXTRA:
            raise
        raise PlayoutError(
            f"Comparing with {name} needs {package}. Run: pip install {package.replace('_', '-')}"
        ) from None


def for_model(name: str, model: "stim.DetectorErrorModel") -> Predictor:
    """A peer by its name. The matchers raise `ValueError` unless the model is decomposed."""
    require_peer(name)
    if name == "tesseract":
        from tesseract_decoder.tesseract import TesseractConfig

        search = TesseractConfig(
            dem=model, det_beam=15, beam_climbing=True, pqlimit=200_000, no_revisit_dets=True
        ).compile_decoder()
        return lambda detections: search.decode_batch(detections.astype(bool))
    if name == "bposd":
        from ldpc.ckt_noise.dem_matrices import detector_error_model_to_check_matrices

        matrices = detector_error_model_to_check_matrices(model, allow_undecomposed_hyperedges=True)
        flips = matrices.observables_matrix.toarray().T
        return bp_osd(matrices.check_matrix, list(matrices.priors), flips, "product_sum")
    parts = (part for line in flat_lines(model) for part in line.split("^"))
    if any(part.count("D") > 2 for part in parts):  # PyMatching would drop these in silence.
        raise ValueError("it needs a model that is decomposed into edges")
    if name == "belief-matching":
        from beliefmatching import BeliefMatching

        return BeliefMatching(model, max_bp_iters=20).decode_batch
    return matching(model, correlated=name == "correlated")


def matching(model: "stim.DetectorErrorModel", correlated: bool) -> Predictor:
    """PyMatching's minimum-weight matching, in one pass or two."""
    pymatching = require("pymatching", "Comparing with matching", "qec")
    graph = pymatching.Matching.from_detector_error_model(model, enable_correlations=correlated)
    return lambda detections: graph.decode_batch(detections, enable_correlations=correlated)


def bp_osd(
    checks: "np.ndarray | spmatrix", priors: Sequence[float], flips: np.ndarray, method: str
) -> Predictor:
    """BP+OSD of order 10 (Panteleev and Kalachev, 2021; Roffe et al., 2020).

    `checks` is `[detectors, mechanisms]`, and `flips` is `[mechanisms, observables]`.
    """
    decoder = require("ldpc", "Comparing with BP+OSD", "qec").BpOsdDecoder(
        require("scipy.sparse", "Comparing with BP+OSD", "qec").csr_matrix(checks),
        error_channel=priors,
        bp_method=method,
        ms_scaling_factor=0.625,
        max_iter=20,
        osd_method="osd_cs",
        osd_order=10,
    )
    return lambda shots: (np.array([decoder.decode(s) for s in shots.astype(np.uint8)]) @ flips) & 1
