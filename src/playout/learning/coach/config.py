"""The settings of `coach`."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from playout.errors import PlayoutError
from playout.learning.config import MAX_EPISODES, MAX_WIDTH, BudgetConfig
from playout.runs.settings import Settings, Values, setting

KEYBOARD = "keyboard"
DEFAULT_STEPS = 10_000
_MAX_LAYERS = 32
_VECTOR_SGD_RATE, _IMAGE_ADAPTIVE_RATE = 0.05, 3e-4
_VECTOR_LABELS = 200  # Old labels contradict new ones, where old signs stay true.

BY_FORM: Values = {
    # For vectors, for images in the enhanced form, and for images in the basic form.
    "loss": ("sign", "squared", "squared"),
    "e": ((0.1,), (0.1,), (0.1,)),
    "optimizer": ("adam", "sgd", "sgd"),
    "learning_rate": (0.003, 0.003, 0.003),
    "hidden": ((64, 64), (300, 300), (300, 300)),
    "buffer_min": (5, 20, 20),
    "buffer": (5000, 1000, 1000),
    "batch_size": (50, 8, 100),
    "feedback_decay": (3e-4, 1e-5, 1e-5),
    "eval_episodes": (5, 2, 2),
}
_FORMS = ("off", "enhanced", "basic")


def _by_form(name: str, text: str, **limits: float) -> Any:
    vector, enhanced, basic = (
        " ".join(map(str, value)) if isinstance(value, tuple) else value for value in BY_FORM[name]
    )
    in_basic = "" if basic == enhanced else f", or {basic} in the basic form"
    return setting(None, f"{text} (default: {vector}; for images {enhanced}{in_basic})", **limits)


@dataclass(frozen=True, kw_only=True)
class CoachInputs(Settings):
    """The task."""

    env: str = setting("", "a Gymnasium id, module:Id or module:function")
    teacher: str = setting(KEYBOARD, "keyboard, or a simulated one: a RUN or module:function")
    start_from: str | None = setting(None, "a RUN whose policy to start from")
    encoder_from: str | None = setting(None, "a coached RUN whose autoencoder to start from")
    env_kwargs: Values = setting({}, "arguments of the environment")  # noqa: RUF009
    max_episode_steps: int | None = setting(
        None, "cut episodes off here (default: the environment's time limit, or 10000)", low=1
    )


@dataclass(frozen=True, kw_only=True)
class CoachBudget(BudgetConfig):
    """The run."""

    steps: int | None = setting(
        None,
        f"environment steps in all (default: {DEFAULT_STEPS}, unless --minutes is given)",
        low=1,
    )
    corrections: int | None = setting(None, "stop after this many corrections", low=1)


@dataclass(frozen=True, kw_only=True)
class CorrectionConfig(Settings):
    """Learning from corrections."""

    loss: Literal["sign", "squared"] | None = _by_form(
        "loss", "learn on which side of the action the teacher's lies, or match a label e away"
    )
    e: tuple[float, ...] | None = _by_form(
        "e", "the size of a correction, where an action runs from -1 to 1; one value, or one for "
        "each dimension", low=0, high=2,
    )  # fmt: skip
    optimizer: Literal["adam", "rmsprop", "sgd"] | None = _by_form(
        "optimizer", "the policy's update rule"
    )
    learning_rate: float | None = _by_form(
        "learning_rate", "its rate, which follows the rule, and is less for wider layers",
        above=0, high=1e6,
    )  # fmt: skip
    hidden: tuple[int, ...] | None = _by_form("hidden", "tanh layers", low=1, high=MAX_WIDTH)
    normalize_observations: bool = setting(True, "standardise the policy's inputs")
    replay: bool = setting(True, "learn from earlier corrections again")
    replay_every: int = setting(10, "steps between the replays that follow no correction", low=1)
    buffer_min: int | None = _by_form("buffer_min", "corrections before replay starts", low=1)
    buffer: int | None = _by_form("buffer", "corrections kept for replay", low=1, high=2**31 - 1)
    batch_size: int | None = _by_form("batch_size", "corrections in a replay", low=1, high=4096)


@dataclass(frozen=True, kw_only=True)
class ImageConfig(Settings):
    """Images."""

    autoencoder: Literal["enhanced", "basic", "off"] | None = setting(
        None, "train it while coaching, or first, or take pixels as a flat vector "
        "(default: enhanced for images)",
    )  # fmt: skip
    image_size: int = setting(64, "side of the grey picture that is encoded", low=8, high=256)
    channels: tuple[int, ...] = setting(
        (16, 8, 4), "channels of the encoder's stride-2 convolutions", low=1, high=256
    )
    autoencoder_rate: float = setting(1e-3, "Adam's rate for reconstruction", above=0, high=10)
    freeze_every: int = setting(40, "enhanced: steps between decisions to freeze it", low=1)
    freeze_window: int = setting(
        50, "enhanced: reconstruction losses that a decision averages", low=1, high=100_000
    )
    freeze_below: float = setting(0.0011, "enhanced: freeze under this mean squared error", low=0)
    record_steps: int = setting(
        2000, "basic: steps that the teacher drives first, for frames", low=1, high=2**31 - 1
    )
    pretrain_updates: int = setting(2000, "basic: updates of the autoencoder on those", low=1)
    pretrain_batch_size: int = setting(16, "basic: frames in each update", low=1, high=4096)


@dataclass(frozen=True, kw_only=True)
class KeyboardConfig(Settings):
    """The keyboard teacher."""

    keys: Values = setting(  # noqa: RUF009
        {}, 'what each key says about each dimension, as in {"left": [-1, 0], "right": [1, 0]} '
        "(default: left and right, down and up, s and w, a and d, then other pairs)",
    )  # fmt: skip
    pause_key: str = setting("p", "the key that pauses and goes on")
    end_key: str = setting("space", "the key that ends the episode")
    fps: float = setting(30.0, "steps a second", low=0.1, high=1000)
    delay: float = setting(
        0.0, "your reaction time in seconds: a key corrects what was shown that long ago",
        low=0, high=5,
    )  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class SimulatedConfig(Settings):
    """A simulated teacher."""

    feedback_rate: float = setting(0.6, "α, its chance of correcting a step", low=0, high=1)
    feedback_decay: float | None = _by_form(
        "feedback_decay", "τ, by which that chance falls as exp(-τ step)", low=0
    )
    wrong_signs: float = setting(0.0, "chance that each sign is wrong", low=0, high=1)


@dataclass(frozen=True, kw_only=True)
class CoachEvaluation(Settings):
    """Evaluation, which reports the environment's reward and never chooses the policy."""

    eval_every: int | None = setting(
        None, "steps between evaluations (default: a fifth of the budget, at least 1000)", low=1
    )
    eval_episodes: int | None = _by_form(
        "eval_episodes", "episodes in each; 0 at the keyboard", low=0, high=MAX_EPISODES
    )
    confirm_episodes: int = setting(20, "episodes that confirm --stop-at", low=1, high=MAX_EPISODES)


@dataclass(frozen=True, kw_only=True)
class CoachConfig(
    CoachInputs,
    CoachBudget,
    KeyboardConfig,
    SimulatedConfig,
    CorrectionConfig,
    ImageConfig,
    CoachEvaluation,
):
    """Every setting of `coach`. `resolved` fills in the defaults that depend on the form."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden is not None and len(self.hidden) > _MAX_LAYERS:
            raise PlayoutError(f"hidden must have at most {_MAX_LAYERS} layers.")
        if not self.channels or self.image_size % 2 ** min(len(self.channels), _MAX_LAYERS):
            raise PlayoutError(
                f"Each of the channels' layers halves the picture, and an image_size of "
                f"{self.image_size} does not suit {len(self.channels)} of them. "
                "Give at least one layer, and a size that halves that often."
            )
        if self.replay and self.buffer and self.buffer_min and self.buffer_min > self.buffer:
            raise PlayoutError(
                f"buffer_min ({self.buffer_min:,}) must not be above buffer ({self.buffer:,}), "
                "or replay would never start. Set both."
            )

    def resolved(self, form: str) -> Self:
        """The config with every default filled in, for this form of the autoencoder."""
        usual = {name: values[_FORMS.index(form)] for name, values in BY_FORM.items()}
        if form == "off" and self.optimizer == "sgd":
            usual["learning_rate"] = _VECTOR_SGD_RATE
        elif form != "off" and self.optimizer not in (None, "sgd"):
            usual["learning_rate"] = _IMAGE_ADAPTIVE_RATE
        if form == "off" and self.loss == "squared":
            usual["buffer"] = _VECTOR_LABELS
        # A step moves the action in proportion to the width of the layers.
        usual["learning_rate"] *= min(1, max(usual["hidden"]) / max(self.hidden or (1,)))
        values = {name: value for name, value in usual.items() if getattr(self, name) is None}
        if self.stop_at is not None and not self.eval_episodes:
            values["eval_episodes"] = usual["eval_episodes"]
        steps = DEFAULT_STEPS if self.steps is None and self.minutes is None else self.steps
        values["steps"], values["autoencoder"] = steps, form
        values["eval_every"] = self.eval_every or max(1000, (steps or DEFAULT_STEPS) // 5)
        return self.replace(values)


ADJUSTABLE = (
    *("steps", "minutes", "corrections", "stop_at", "checkpoint_every", "e"),
    *("eval_every", "eval_episodes", "confirm_episodes"),
    *(field.name for group in (KeyboardConfig, SimulatedConfig) for field in group.fields()),
)
"""The settings that may change after a run has started, besides the teacher."""
