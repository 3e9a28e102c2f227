"""PPO in another library, on CartPole. It runs in the peers' venv."""

import argparse
import importlib
import json

ZOO = {"n_steps": 32, "batch_size": 256, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8}
MODULES = {"sb3": "stable_baselines3", "sbx": "sbx", "sb3-contrib": "sb3_contrib"}


def baselines(library: str, case: str, steps: int) -> int:
    from stable_baselines3.common.env_util import make_vec_env

    module = importlib.import_module(MODULES[library])
    if case == "defaults":
        model = module.PPO("MlpPolicy", "CartPole-v1", seed=0)
    elif case == "zoo":
        envs = make_vec_env("CartPole-v1", 8, seed=0)
        model = module.PPO("MlpPolicy", envs, learning_rate=lambda left: left * 1e-3, seed=0, **ZOO)
    else:
        import no_velocity  # noqa: F401

        network = {"lstm_hidden_size": 64, "shared_lstm": True, "enable_critic_lstm": False}
        envs = make_vec_env("CartPoleNoVelocity-v1", 8, seed=0)
        model = module.RecurrentPPO("MlpLstmPolicy", envs, policy_kwargs=network, seed=0, **ZOO)
    return model.learn(steps).num_timesteps


def rejax(steps: int) -> int:
    import jax
    from rejax import PPO

    settings = {"num_envs": 8, "num_steps": 32, "num_minibatches": 1, "num_epochs": 20}
    settings |= {"gamma": 0.98, "gae_lambda": 0.8, "learning_rate": 1e-3, "ent_coef": 0.0}
    algorithm = PPO.create(
        env="CartPole-v1",
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        **settings,
    ).replace(eval_callback=lambda *_: ())
    state, _ = jax.jit(algorithm.train)(jax.random.PRNGKey(0))
    return int(state.global_step)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=[*MODULES, "rejax"])
    parser.add_argument("case")
    parser.add_argument("steps", type=int)
    args = parser.parse_args()
    taken = rejax(args.steps) if args.library == "rejax" else baselines(**vars(args))
    print(json.dumps({"steps": taken}))
