"""What Stable-Baselines3's arguments are called here."""

from playout.errors import PlayoutError

_OURS = {
    "total_timesteps": "steps",
    "n_timesteps": "steps",
    "learning_starts": "warmup",
    "buffer_size": "buffer",
    "train_freq": "learn_every",
    "gradient_steps": "updates",
    "n_envs": "envs",
    "n_steps": "n_step, or rollout_steps for PPO",
    "n_epochs": "epochs",
    "vf_coef": "value_weight",
    "log_std_init": "deviation",
    "lstm_hidden_size": "memory",
    "policy_kwargs": "hidden for net_arch, and network for a features extractor",
    "net_arch": "hidden",
    "features_extractor_class": "network",
    "policy": "nothing, since the network follows from the observation space",
    "max_grad_norm": "grad_clip",
    "target_update_interval": "target_every, with target hard",
    "exploration_fraction": "epsilon_fraction",
    "exploration_initial_eps": "epsilon_start",
    "exploration_final_eps": "epsilon_end",
    "ent_coef": "temperature, or entropy_weight for PPO",
    "action_noise": "noise_start and noise_end",
    "use_sde": "noise_steps",
    "policy_delay": "policy_every",
    "target_policy_noise": "smoothing",
    "target_noise_clip": "smoothing_clip",
    "replay_buffer_class": "her",
    "tensorboard_log": "tensorboard",
    "eval_freq": "eval_every",
    "n_eval_episodes": "eval_episodes",
    "callback": "callbacks",
    "verbose": "quiet",
    "progress_bar": "quiet",
    "device": "nothing, since JAX takes a GPU if it has one",
    "reset_num_timesteps": "`resume`, or start_from",
}


def check_not_sb3(name: str) -> None:
    """Refuse one of those names, or its flag, with ours."""
    if ours := _OURS.get(name.removeprefix("--").replace("-", "_")):
        if name.startswith("--"):
            ours = f"--{ours.replace('_', '-')}" if ours.isidentifier() else ours
        raise PlayoutError(f"{name} is Stable-Baselines3's name. In its place, use {ours}.")
