"""Short uses of release 0.1.0's commands, with every flag that needs no screen or cluster.

`INTERFACE` lists what that release took and gave: flags, parameters, JSON keys and metric keys.
`INTERRUPTED` describes the runs in `data/interrupted`, which that release made: the command of
each, and what the release gave before and after it resumed them.
"""

# ruff: noqa: C408

import json
from pathlib import Path

import numpy as np
from helpers import ROOT, metrics

import playout

DATA = ROOT / "tests/data"
INTERFACE = json.loads((DATA / "released-interface.json").read_text())
INTERRUPTED = json.loads((DATA / "interrupted/expected.json").read_text())
PROGRAM = ROOT / "examples/pipeline/sums.s"

_RUN = dict(seed=3, minutes=5.0, tensorboard=False)
_LOOP = _RUN | dict(
    steps=128, stop_at=1e6, checkpoint_every=64, eval_every=64, eval_episodes=2, confirm_episodes=2,
    keep_best=1, envs=2, warmup=32, learn_every=16, updates=2, batch_size=8, gamma=0.9, n_step=2,
    buffer=2000, prioritized=True, alpha=0.5, beta=0.5, beta_end=0.9, normalize_rewards=False,
    optimizer="rmsprop", learning_rate=0.003, final_rate_share=0.5, grad_clip=5.0,
    actors=0, block_steps=16, actor_timeout=60.0, max_restarts=1, min_update_share=0.5,
)  # fmt: skip
_Q_LEARNING = dict(
    epsilon_schedule="multiplicative", epsilon_start=0.9, epsilon_end=0.2, epsilon_fraction=0.4,
    epsilon_decay=0.99, double=False, loss="huber", huber_delta=2.0, target="hard", tau=0.1,
    target_every=4, decay_to_ladder=False,
)  # fmt: skip
_TRAIN = _LOOP | dict(
    hidden=[4], layer_norm=True, normalize_observations=False, clip_rewards=True,
    max_episode_steps=20,
)  # fmt: skip
_NETWORKS = _RUN | dict(
    iterations=2, eval_every=1, hidden=[4], layer_norm=True, batch_size=8, updates=2,
    policy_updates=2, reservoir=64, optimizer="sgd", learning_rate=0.02, grad_clip=1.0,
    policy_optimizer="sgd", policy_learning_rate=0.02, policy_grad_clip=1.0, rate_decay=0.02,
    workers=0, worker_timeout=60.0, max_restarts=1,
)  # fmt: skip
_SEQUENCE = "HPHPPHHPHPPHPHHPPHPH"

# A name for each: the command, its first argument, and its settings.
RUNS = {
    "qrdqn": ("train", "CartPole-v1", _TRAIN | _Q_LEARNING | dict(
        algo="qrdqn", quantiles=4, dueling=True, noisy=True, noisy_sigma=0.3, frames=2,
        encoder="flat", env_kwargs={"sutton_barto_reward": True},
        sparsity=0.5, prune_start=0.1, prune_end=0.5,
    )),
    "sac": ("train", "Pendulum-v1", _TRAIN | dict(
        algo="sac", temperature=0.3, tune_temperature=True, target_entropy=-0.5, noise_steps=2.0,
    )),
    "td3": ("train", "Pendulum-v1", _TRAIN | dict(
        algo="td3", policy_every=2, noise_start=0.4, noise_end=0.2, noise_fraction=0.4,
        smoothing=0.1, smoothing_clip=0.3,
    )),
    "demos": ("train", "CartPole-v1", dict(
        demos=str(DATA / "format-1-plan"), steps=64, hidden=[4], batch_size=8, eval_episodes=2,
        confirm_episodes=2, pretrain_updates=4, demo_share=0.5, imitation=0.5,
        imitation_fraction=0.4,
    )),
    "coach": ("coach", "lessons:Stripe", _RUN | dict(
        teacher="lessons:expert", env_kwargs={"length": 10}, max_episode_steps=20, steps=40,
        stop_at=1e6, checkpoint_every=20, corrections=1000, feedback_rate=0.9, feedback_decay=0.001,
        wrong_signs=0.1, e=[0.2], optimizer="sgd", learning_rate=0.01, hidden=[4],
        normalize_observations=False, replay=True, replay_every=5, buffer_min=4, buffer=50,
        batch_size=4, autoencoder="enhanced", image_size=8, channels=[2], autoencoder_rate=0.01,
        freeze_every=10, freeze_window=10, freeze_below=0.001, record_steps=8, pretrain_updates=2,
        pretrain_batch_size=4, eval_every=20, eval_episodes=1, confirm_episodes=1,
    )),
    "wave": ("plan", "CartPole-v1", _RUN | dict(
        algo="wave", env_kwargs={"sutton_barto_reward": False}, episodes=2, workers=0,
        worker_timeout=60.0, samples=300, stop_at=1e6, walkers=8, balance=1.5, dt_mean=2.0,
        dt_std=1.0, min_dt=1, dt_unit=1, neighbours=2, accumulate=True, standardize=False,
        keep_best=True, can_win=False, sure_wins=False, skip=1, max_episode_steps=50,
        dt_factors=[1.0, 2.0], patience=3, prune=False, record=True,
    )),
    "fmc": ("plan", "CartPole-v1", dict(
        algo="fmc", walkers=8, horizon=8, settle=1, adaptive=True, max_walkers=16,
        max_decision_samples=200, min_horizon=2, max_episode_steps=5,
    )),
    "shooting": ("plan", "Pendulum-v1", dict(
        algo="shooting", walkers=4, horizon=8, max_episode_steps=5,
    )),
    "uct": ("plan", "CartPole-v1", dict(
        algo="uct", walkers=4, horizon=8, exploration=2.0, max_episode_steps=5,
    )),
    "cfr": ("solve", "kuhn", _RUN | dict(
        algo="cfr", max_nodes=1000, iterations=20, stop_at=1e-9, eval_every=10, checkpoint_every=10,
    )),
    "deep-cfr": ("solve", "kuhn", _NETWORKS | dict(
        algo="deep-cfr", traversals=4, average="network", warm_start=False, merge=False,
        disk_gb=0.01,
    )),
    "nfsp": ("solve", "kuhn", _NETWORKS | dict(
        algo="nfsp", episodes=32, buffer=64, recent_share=0.5, target_every=4, epsilon_start=0.2,
        epsilon_min=0.01, epsilon_c=0.02, epsilon_k=0.4, eta_start=0.3, eta_min=0.2, eta_c=0.02,
        eta_k=0.4,
    )),
    "remc": ("fold", "HPHPPHHPHPPH", _RUN | dict(
        algo="remc", lattice="cubic", energy="hhpnx", amino=True, steps=500, stop_at=-1000.0,
        workers=1, replicas=3, coldest=0.3, hottest=0.7,
    )),
    "swarm": ("fold", _SEQUENCE, dict(algo="swarm", lattice="fcc", walkers=4, effort=0.001)),
    "mean-field": ("fold", _SEQUENCE, dict(
        algo="mean-field", steps=200, mean_action=False, sharing=0.3, temperature_start=0.8,
        temperature_end=0.2, rounds=10, width=4, learning_rate=0.002,
    )),
    "toric": ("toric train", None, _LOOP | _Q_LEARNING | dict(
        algo="dqn", stop_at=1.0, distance=3, bias=[1.0, 1.0, 2.0], p_start=0.05, p_final=0.1,
        ramp=0.5, curriculum="linear", min_errors=1, max_steps=5, reward="paper", depth=1, width=4,
        belief_rounds=2, eval_p=0.1, guided=0.5, guided_fraction=0.5, hindsight_weight=0.5,
    )),
}  # fmt: skip

_TINY = "--steps 64 --warmup 32 --batch-size 8 --eval-episodes 1 --confirm-episodes 1"

# Commands that take stored runs, other files or processes. `run_command` writes those files.
COMMANDS = {
    "seeds": f"train CartPole-v1 {_TINY} --hidden 4 --seeds 2 --workers 1",
    "actors": f"train CartPole-v1 {_TINY} --actors 1 --actor-epsilons 0.5 "
    "--network probes:tiny_network",
    "atari": f"train ALE/Pong-v5 {_TINY} --encoder flat --hidden 1 --envs 1 --buffer 300 "
    "--max-episode-steps 20 --frames 1 --frame-skip 2 --noops 3 --idle-frames 100",
    "coach from a run": "coach Pendulum-v1 --teacher sac --start-from coach --steps 20 "
    "--eval-episodes 0",
    "coach from an encoder": "coach lessons:Stripe --teacher lessons:expert --steps 20 "
    "--encoder-from format-1-coach --eval-episodes 0",
    "plan with a prior": "plan CartPole-v1 --prior dqn --prior-epsilon 0.5 --walkers 4 "
    "--samples 40 --video plan.gif",
    "resume": "resume dqn --steps 416 --minutes 5 --stop-at 1e6 --actors 0 --actor-timeout 60 "
    "--max-restarts 1 --env CartPole-v1 --quiet",
    "resume a plan": "resume plan-wave --samples 700 --workers 0 --worker-timeout 60",
    "resume a game": "resume cfr --iterations 410",
    "resume coaching": "resume coach --teacher lessons:brake",
    "eval": "eval dqn --episodes 2 --seed 5 --env CartPole-v1 --env-kwargs {} --epsilon 0.1",
    "eval a plan": "eval plan-wave",
    "eval a game": "eval deep-cfr --episodes 4 --against random call --exact --average exact",
    "eval hold'em": "eval holdem --episodes 2 --no-exact --lbr-deals 1",
    "play": "play deep-cfr --games 1 --seat 0 --seed 1 --average exact",
    "export": "export deep-cfr --out policy.json --average network",
    "report": "report dqn cfr --out page.html --quiet",
    "toric circuit": "toric circuit --distance 3 --p 0.1 --bias 1 1 2 --out c.stim",
    "toric circuit to the screen": "toric circuit --distance 3 --p 0.1",
    "toric decode": "toric decode shots.01 --run toric --dem toric.stim --in-format 01 "
    "--appended-observables --write observables --out flips --out-format b8 --stepwise --quiet",
    "toric decode, pretrained": "toric decode shots.01 --distance 3 --out fixes.01",
    "toric bench": "toric bench --run toric --p 0.1 --shots 8 --seed 1 --bias 1 1 2 "
    "--decoders playout stepwise matching correlated bposd --csv b.csv --plot b.svg --quiet",
    "toric show": "toric show --run toric --p 0.1 --seed 1 --one-pass --bias 1 1 2 --out s.svg",
    "pipeline run": "pipeline run sums.s --input shots.01 --start 0x400000 --chart 1-5 "
    "--picture p.svg --quiet --no-forwarding --max-cycles 1000",
    "pipeline run, no chart": "pipeline run sums.s --no-chart",
    "pipeline schedule": "pipeline schedule sums.s --input shots.01 --out fast.s --quiet "
    "--forwarding --max-cycles 1000 --seed 1 --walkers 8 --waves 1",
}


def flags_of(settings):
    words = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif isinstance(value, list):
            words += [f"--{flag}", *map(str, value)]
        else:
            words += [f"--{flag}", json.dumps(value) if isinstance(value, dict) else str(value)]
    return words


def keys_of(value):
    """The keys of a JSON value at every depth, as paths such as `folds.energy`."""
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item)}
    if not isinstance(value, dict):
        return set()
    return {*value, *(f"{name}.{key}" for name, item in value.items() for key in keys_of(item))}


def metric_keys(rows):
    """As `event.key`. Rows that are written by the clock are left out, as a run may have none."""
    return {f"{row['event']}.{key}" for row in rows if row["event"] != "progress" for key in row}


def last_rows(run):
    """The last value of each metric that does not depend on the clock, in a run and its seeds."""
    return {
        f"{folder.name}/{row['event']}.{key}" if index else f"{row['event']}.{key}": value
        for index, folder in enumerate([Path(run), *sorted(Path(run).glob("seed-*"))])
        for row in metrics(folder)
        for key, value in row.items()
        if row["event"] != "progress" and key != "event" and "second" not in key
    }


def answer(command, run):
    """Some numbers from the policy, plan, decoder or folds of a run that `command` made."""
    loaded, (kind, first, *_) = playout.load(run), command.split()
    if first == "Pendulum-v1":
        return list(loaded.act([1, 0, 0.5]))
    if kind == "train":
        return list(loaded.q_values([0, 0, 0.05, 0.1]))
    if kind == "plan":
        return list(loaded.actions)
    if kind == "toric":
        syndromes = np.isin(np.arange(18), [0, 4]).astype(np.uint8)[None]
        return list(np.flatnonzero(np.hstack(loaded.correct(syndromes))))
    if kind == "fold":
        return [fold.energy for fold in loaded]
    chances = loaded.hand("AsKd") if first == "holdem" else loaded.hand("Q", moves="bet")
    return list(chances.values())
