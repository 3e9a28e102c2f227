"""From a run's spec to its network."""

import itertools
import math
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from playout.envs.actions import ActionCodec
from playout.envs.images import image_of
from playout.envs.spaces import ObservationCodec, Spec, codec_of
from playout.errors import PlayoutError
from playout.learning.actor_function import ActorFunction
from playout.learning.policy_function import PolicyFunction
from playout.learning.qfunction import QFunction
from playout.learning.scaling import OWN_DEVIATION
from playout.nets.actor_critic import ActorCriticNetwork
from playout.nets.actor_critic import squashed_gaussian as squashed_gaussian
from playout.nets.categorical import Support
from playout.nets.encoders import ConvEncoder, CustomEncoder, EncodedMLP, Encoder, convolutions
from playout.nets.encoders import multiplications as multiplications
from playout.nets.heads import QHead, QNetwork
from playout.nets.mlp import MLP
from playout.nets.policy_value import PolicyValueNetwork, StateLayout

Network = QNetwork | ActorCriticNetwork
OwnNetwork = eqx.Module | Callable[[tuple[int, ...], jax.Array], eqx.Module]
"""A user's Equinox module, or a function of an observation's shape and a key that makes it."""

MAX_WEIGHTS = 100_000_000
_SHARED_WIDTH = 64  # Of what an actor and its critics read of the images.


def build_network(spec: Spec, rng: np.random.Generator, own: OwnNetwork | None = None) -> Network:
    """The network that a run's spec describes, with fresh weights."""
    network, action = spec["network"], ActionCodec(spec["action"])
    encoder, categories = _encoder(spec, rng, own, shared=action.continuous)
    hidden, layer_norm = network["hidden"], network["layer_norm"]
    if action.continuous:
        dimensions = action.dimensions
        support = Support(**network["support"]) if "support" in network else None
        outputs = max(2 * dimensions, support.count if support else 1)
        _check_size([_inputs(categories) + dimensions, *hidden, outputs], copies=3)
        return ActorCriticNetwork(
            encoder, categories, dimensions, hidden, layer_norm, network.get("temperature"), rng,
            batch_norm=network.get("batch_norm", False), support=support,
        )  # fmt: skip
    _check_size([_inputs(categories), *hidden, action.size * (network["quantiles"] or 1)])
    dense = MLP(categories, hidden, layer_norm, rng)
    options = {name: network[name] for name in ("dueling", "noise", "quantiles")}
    head = QHead(dense.width, action.size, rng, **options)
    torso = dense if encoder is None else EncodedMLP(encoder, dense)
    return QNetwork(torso, head, options=None if action.kind == "Discrete" else action.options)


def build_policy(spec: Spec, rng: np.random.Generator, own: OwnNetwork | None) -> PolicyFunction:
    """PPO's network for a run's spec, with fresh weights."""
    network, action = spec["network"], ActionCodec(spec["action"])
    encoder, categories = _encoder(spec, rng, own, shared=True)
    hidden, memory = network["hidden"], network["memory"]
    _check_size([_inputs(categories) + memory, *hidden, action.size], copies=2)
    _check_size([_inputs(categories) + memory, 3 * memory])
    module = PolicyValueNetwork(
        encoder,
        categories,
        hidden,
        network["layer_norm"],
        rng,
        options=sum(action.options),
        dimensions=action.dimensions,
        deviation=network["deviation"],
        memory=memory,
        smooth=network.get("activation") == "silu",
        state=state_layout(spec),
    )
    return PolicyFunction(module, action)


def state_layout(spec: Spec) -> StateLayout | None:
    """That of the state which a run's central critic reads, if it has one."""
    state = spec["network"].get("state")
    return StateLayout(**state) if state else None


def function_of(network: Network) -> QFunction | ActorFunction:
    return ActorFunction(network) if isinstance(network, ActorCriticNetwork) else QFunction(network)


def largest_pass(network: Network) -> int:
    """About how many multiplications one row takes in the network, or in one of its critics."""
    beside = [network.actor, network.critics[1]] if isinstance(network, ActorCriticNetwork) else []
    return multiplications(network) - sum(map(multiplications, beside))


def scaling_groups(spec: Spec) -> np.ndarray:
    """How `Statistics` is to scale each column. The pixels of one image share a deviation."""
    codec = codec_of(spec)
    groups = codec.continuous * np.int64(OWN_DEVIATION)
    if spec["network"].get("encoder", "flat") != "flat":
        for index, leaf in enumerate(codec.leaves):
            if leaf.image:
                groups[leaf.columns] = OWN_DEVIATION + 1 + index
    return groups


def _encoder(
    spec: Spec, rng: np.random.Generator, own: OwnNetwork | None, shared: bool
) -> tuple[Encoder | CustomEncoder | None, list[int]]:
    """The encoder or None, and its features' categories. Several networks read a `shared` one."""
    codec, frames = codec_of(spec), spec.get("frames", 1)
    kind, categories = spec["network"].get("encoder", "flat"), codec.categories.tolist()
    if own is not None:
        return _own_encoder(spec, codec, own, rng)
    images = []
    for leaf in codec.leaves:
        if kind != "flat" and (image := leaf.image):
            layers = convolutions(kind, min(image.height, image.width))
            columns, gain = (leaf.columns.start, leaf.columns.stop), _gain(spec, leaf.spec)
            picture = columns, image[:3], image.channels_first, frames
            images.append(ConvEncoder(*picture, layers, gain, rng, differences=kind == "motion"))
    if not images and frames == 1:
        return None, categories
    dense = None
    if images and shared:
        dense = MLP([0] * sum(image.width for image in images), [_SHARED_WIDTH], True, rng)
    encoder = Encoder(images, codec.width, dense)
    return encoder, encoder.categories(categories, frames)


def _own_encoder(
    spec: Spec, codec: ObservationCodec, own: OwnNetwork, rng: np.random.Generator
) -> tuple[CustomEncoder, list[int]]:
    space, frames = spec["observation"], spec.get("frames", 1)
    inputs = MLP(codec.categories.tolist(), (), False, rng)
    whole = space["type"] == "Box" and not spec.get("extras")
    shape = tuple(space["shape"]) if whole else (inputs.width,)
    shape = (frames, *shape) if frames > 1 else shape
    key = jax.random.key(int(rng.integers(2**31)))
    try:
        module = own if isinstance(own, eqx.Module) else own(shape, key)
        if not isinstance(module, eqx.Module):
            raise TypeError(f"it made a {type(module).__name__}")
        module = eqx.nn.inference_mode(module)
        features = eqx.filter_eval_shape(module, jax.ShapeDtypeStruct(shape, jnp.float32))
        if not isinstance(features, jax.ShapeDtypeStruct) or not features.size:
            raise TypeError("it does not give one array of features")
    except Exception as error:
        raise PlayoutError(
            "network must be an Equinox module, or a function of (shape, key) that makes one, "
            f"that turns one observation of shape {shape} into features. "
            f"{type(error).__name__}: {error}"
        ) from error
    return CustomEncoder(module, inputs, shape, _gain(spec, space)), [0] * math.prod(features.shape)


def _gain(spec: Spec, space: Spec) -> float:
    """An image's bytes are brought to 0 to 1, unless the statistics scale them."""
    raw = image_of(space) and space["dtype"] == "uint8" and not spec["network"]["standardised"]
    return 1 / 255 if raw else 1.0


def _inputs(categories: list[int]) -> int:
    return sum(max(n, 1) for n in categories)


def _check_size(widths: list[int], copies: int = 1) -> None:
    size = copies * sum(a * b for a, b in itertools.pairwise(widths))
    if size > MAX_WEIGHTS:
        raise PlayoutError(
            f"A network with layers of {widths} has {size:,} weights, and the limit is "
            f"{MAX_WEIGHTS:,}. Use narrower --hidden layers, or smaller spaces."
        )
