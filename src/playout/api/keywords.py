"""The public functions' settings, as types. scripts/keywords.py writes this file."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict


class RunSettings(TypedDict, total=False):
    seed: int
    minutes: float | None
    tensorboard: bool


class TrainSettings(RunSettings, total=False):
    env_kwargs: Mapping[str, object] | str
    max_episode_steps: int | None
    frames: int
    frame_skip: int | None
    noops: int
    idle_frames: int
    steps: int | None
    stop_at: float | None
    checkpoint_every: int | None
    eval_every: int | None
    eval_episodes: int
    confirm_episodes: int
    keep_best: int
    actors: int
    actor_timeout: float
    max_restarts: int
    envs: int
    gamma: float
    normalize_observations: bool
    normalize_rewards: bool
    clip_rewards: bool
    eval: bool
    eval_env_kwargs: Mapping[str, object] | str | None
    hidden: Sequence[int] | int
    encoder: Literal["small", "motion", "nature", "flat"]
    layer_norm: bool
    share: Literal["spaces", "teams", "none"]
    groups: Mapping[str, object] | str | None
    teams: Mapping[str, object] | str | None
    agent_ids: bool | None
    compete: bool | None
    eval_against: Literal["random"] | None
    block_steps: int
    actor_epsilons: Sequence[float] | float
    decay_to_ladder: bool
    min_update_share: float
    warmup: int
    learn_every: int
    updates: int
    overlap: bool
    average_over: int
    batch_size: int
    n_step: int
    buffer: int | None
    recency: float
    prioritized: bool
    alpha: float
    beta: float
    beta_end: float
    epsilon_schedule: Literal["linear", "multiplicative"]
    epsilon_start: float
    epsilon_end: float
    epsilon_fraction: float
    epsilon_decay: float | None
    optimizer: Literal["adam", "rmsprop", "sgd", "muon"]
    learning_rate: float
    final_rate_share: float
    grad_clip: float
    loss: Literal["squared", "huber"]
    huber_delta: float
    tau: float
    sparsity: float
    prune_start: float
    prune_end: float
    pretrain_updates: int
    demo_share: float
    imitation: float
    imitation_fraction: float
    backward_share: float
    her: bool
    her_share: float
    double: bool
    noisy: bool
    target: Literal["soft", "hard"]
    target_every: int
    dueling: bool
    life_ends: bool
    shift: int
    noisy_sigma: float
    quantiles: int
    policy_every: int
    noise_steps: float
    batch_norm: bool
    atoms: int
    temperature: float
    tune_temperature: bool
    target_entropy: float
    noise_start: float
    noise_end: float
    noise_fraction: float
    smoothing: float
    smoothing_clip: float
    rollout_steps: int
    epochs: int
    gae_lambda: float
    clip_range: float
    entropy_weight: float
    entropy_floor: float
    entropy_fraction: float
    value_weight: float
    target_kl: float
    deviation: float
    hold_noise: float
    activation: Literal["relu", "silu"]
    central_critic: bool
    recurrent: bool
    memory: int
    sequence_steps: int
    mean_action: bool
    temperature_start: float
    temperature_end: float
    temperature_fraction: float


class CoachSettings(RunSettings, total=False):
    env_kwargs: Mapping[str, object] | str
    max_episode_steps: int | None
    steps: int | None
    stop_at: float | None
    checkpoint_every: int | None
    corrections: int | None
    keys: Mapping[str, object] | str
    pause_key: str
    end_key: str
    fps: float
    delay: float
    feedback_rate: float
    feedback_decay: float | None
    wrong_signs: float
    loss: Literal["sign", "squared"] | None
    e: Sequence[float] | float | None
    optimizer: Literal["adam", "rmsprop", "sgd"] | None
    learning_rate: float | None
    hidden: Sequence[int] | int | None
    normalize_observations: bool
    replay: bool
    replay_every: int
    buffer_min: int | None
    buffer: int | None
    batch_size: int | None
    autoencoder: Literal["enhanced", "basic", "off"] | None
    image_size: int
    channels: Sequence[int] | int
    autoencoder_rate: float
    freeze_every: int
    freeze_window: int
    freeze_below: float
    record_steps: int
    pretrain_updates: int
    pretrain_batch_size: int
    eval_every: int | None
    eval_episodes: int | None
    confirm_episodes: int


class PlanSettings(RunSettings, total=False):
    env_kwargs: Mapping[str, object] | str
    episodes: int
    workers: int
    worker_timeout: float
    prior_epsilon: float
    samples: int | None
    stop_at: float | None
    walkers: int | None
    balance: float | None
    dt_mean: float | None
    dt_std: float | None
    min_dt: int
    dt_unit: int | None
    neighbours: int
    accumulate: bool
    standardize: bool
    keep_best: bool
    can_win: bool | None
    sure_wins: bool | None
    skip: int
    max_episode_steps: int | None
    dt_factors: Sequence[float] | float | None
    patience: int
    archive: int | None
    prune: bool
    record: bool
    horizon: int | None
    memory: bool
    smoothness: float | None
    spread: float
    settle: int
    adaptive: bool
    max_walkers: int | None
    max_decision_samples: int | None
    min_horizon: int
    exploration: float
    rounds: int
    elites: int
    kept_elites: int
    weighting: Literal["elites", "mppi"]
    temperature: float
    momentum: float


class SolveSettings(RunSettings, total=False):
    max_nodes: int
    iterations: int | None
    stop_at: float | None
    eval_every: int | None
    checkpoint_every: int | None
    workers: int
    worker_timeout: float
    max_restarts: int
    hidden: Sequence[int] | int
    layer_norm: bool
    batch_size: int
    updates: int
    policy_updates: int
    reservoir: int
    optimizer: Literal["adam", "rmsprop", "sgd"]
    learning_rate: float
    grad_clip: float
    policy_optimizer: Literal["adam", "rmsprop", "sgd"]
    policy_learning_rate: float
    policy_grad_clip: float
    rate_decay: float
    traversals: int
    average: Literal["exact", "network"]
    warm_start: bool
    merge: bool
    disk_gb: float
    episodes: int
    buffer: int
    recent_share: float
    target_every: int
    epsilon_start: float
    epsilon_min: float
    epsilon_c: float
    epsilon_k: float
    eta_start: float
    eta_min: float
    eta_c: float
    eta_k: float


class FoldSettings(RunSettings, total=False):
    lattice: Literal["square", "cubic", "fcc"]
    energy: Literal["hp", "hhpnx"]
    amino: bool
    algo: Literal["remc", "swarm", "mean-field"]
    steps: int | None
    effort: float | None
    stop_at: float | None
    workers: int | None
    replicas: int
    coldest: float | None
    hottest: float | None
    walkers: int | None
    mean_action: bool
    sharing: float
    temperature_start: float | None
    temperature_end: float | None
    rounds: int
    width: int
    learning_rate: float


class PostflopSettings(RunSettings, total=False):
    oop: str | None
    ip: str | None
    pot: int | None
    stack: int | None
    locks: Mapping[str, object] | str
    bets: str
    raises: str
    flop_bets: str | None
    turn_bets: str | None
    river_bets: str | None
    flop_raises: str | None
    turn_raises: str | None
    river_raises: str | None
    max_raises: int | None
    all_in_at: float
    stop_at: float | None
    iterations: int | None
    eval_every: int | None
    workers: int | None
    isomorphism: bool
    memory_gb: float | None
