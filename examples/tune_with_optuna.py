"""Tunes a DQN with Optuna, and stops poor trials early through a callback.

It needs `pip install optuna`.
"""

import tempfile

import optuna

import playout


def objective(trial: optuna.Trial) -> float:
    def prune(event: playout.Event) -> bool:
        if event.name != "evaluation":
            return False
        trial.report(event.metrics["eval_return"], event.metrics["steps"])
        return trial.should_prune()  # True stops the run.

    with tempfile.TemporaryDirectory() as folder:
        result = playout.train(
            "CartPole-v1",
            steps=6000,
            learning_rate=trial.suggest_float("learning_rate", 1e-6, 1e-2, log=True),
            n_step=trial.suggest_int("n_step", 1, 8),
            callbacks=[prune],
            out=folder,
            quiet=True,
        )
        if result.stop_reason == "callback":
            raise optuna.TrialPruned
        return playout.evaluate(result, episodes=20).mean_return  # On seeds that chose nothing.


if __name__ == "__main__":
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=3000),
    )
    study.optimize(objective, n_trials=8)
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    print(f"{len(pruned)} trials were pruned. {study.best_params} scores {study.best_value}")
