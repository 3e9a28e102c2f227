import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from playout.learning.qfunction import QFunction
from playout.learning.scaling import Statistics
from playout.nets.heads import QHead, QNetwork
from playout.nets.mlp import MLP


@settings(max_examples=25)
@given(
    categories=st.sampled_from([[0, 0, 0], [0, 3, 0, 2], [300], [200, 0]]),
    hidden=st.sampled_from([[], [7], [33, 16]]),
    layer_norm=st.booleans(),
    scaled=st.booleans(),
    head=st.fixed_dictionaries(
        {
            "dueling": st.booleans(),
            "noise": st.sampled_from([None, 0.5]),
            "quantiles": st.sampled_from([None, 5]),
        }
    ),
)
def test_numba_takes_the_action_that_jax_values_most(categories, hidden, layer_norm, scaled, head):
    rng, sizes = np.random.default_rng(0), np.array(categories)
    torso = MLP(categories, hidden, layer_norm, rng)
    q = QFunction(QNetwork(torso, QHead(torso.width, 4, rng, **head)))
    shape = (200, len(sizes))
    rows = np.where(
        sizes, rng.integers(sizes + (sizes == 0), size=shape), rng.standard_cauchy(shape)
    )
    rows = rows.astype(np.float32)
    statistics = Statistics(sizes == 0 if scaled else None, rewards=False)
    statistics.observe(rows[:5], np.zeros(5))
    mask = rng.random((200, 4)) < 0.6
    mask[:, 3] |= ~mask.any(axis=1)
    for legal in (None, mask):
        weights = {n: np.float32(rng.normal(size=w.shape)) for n, w in q.skeleton.initial.items()}
        weights |= statistics.weights()
        values = np.where(True if legal is None else legal, q.values(weights, rows), -np.inf)
        chosen = values[np.arange(200), q.greedy(weights, rows, legal)]
        assert q._direct._packed[0] is weights
        np.testing.assert_allclose(chosen, values.max(axis=1), rtol=1e-5, atol=1e-5)
