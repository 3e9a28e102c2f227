"""Solve a game of your own. This one is not poker: a smuggler against an inspector.

Over four nights, the smuggler may run one cargo, and the inspector may patrol on two. Each night
the smuggler chooses first and in secret. A run on a patrolled night is caught three times in four.
The smuggler wins 1 for a landing, loses 1 if caught, and gets nothing for staying at home.

From this folder, the commands take it too:  playout solve own_game:Smuggler
"""

import numpy as np

import playout

NIGHTS, PATROLS, CATCH = 4, 2, 0.75
CHANCE, OVER = -1, -2

# A state is a row of numbers: whose turn it is, the night, whether the smuggler is out tonight,
# the smuggler's result, and then whether each night had a patrol.
TURN, NIGHT, RUNS, RESULT, PATROLLED = range(5)


class Smuggler:
    actions = 2  # Stay in, or go out.

    def initial(self, count):
        return np.zeros((count, PATROLLED + NIGHTS), np.int8)

    def player(self, states):
        return states[:, TURN]

    def legal(self, states):
        may_go = (states[:, TURN] == 0) | (states[:, PATROLLED:].sum(axis=1) < PATROLS)
        return np.stack([np.ones_like(may_go), may_go], axis=1)

    def chances(self, states):
        return np.tile([1 - CATCH, CATCH], (len(states), 1))

    def step(self, states, actions):
        for state, action in zip(states, actions, strict=True):
            if state[TURN] == 0:
                state[[TURN, RUNS]] = 1, action
            elif state[TURN] == CHANCE:
                state[[TURN, RESULT]] = OVER, -1 if action else 1
            elif state[RUNS]:
                state[[TURN, RESULT]] = (CHANCE, 0) if action else (OVER, 1)
            else:
                state[PATROLLED + state[NIGHT]] = action
                state[NIGHT] += 1
                state[TURN] = OVER if state[NIGHT] == NIGHTS else 0
        return states

    def keys(self, states):
        # Both know of the earlier patrols. Neither key shows RUNS, which is the secret.
        return [
            f"{('smuggler', 'inspector')[state[TURN]]}, night {state[NIGHT] + 1}, patrols so far: "
            + "".join("-P"[seen] for seen in state[PATROLLED : PATROLLED + state[NIGHT]])
            for state in states
        ]

    def features(self, states):  # Only Deep CFR and NFSP need these.
        return np.hstack([np.eye(NIGHTS)[states[:, NIGHT]], states[:, PATROLLED:]])

    def returns(self, states):
        return np.stack([states[:, RESULT], -states[:, RESULT]], axis=1)

    def move_name(self, state, action):  # Only `playout play` needs this.
        return ("stay", "patrol" if state[TURN] else "run")[action]


if __name__ == "__main__":
    run = playout.solve(Smuggler(), iterations=10_000)
    policy = playout.load(run)
    first = policy.probabilities("inspector, night 1, patrols so far: ")
    print(f"The inspector patrols on the first night with probability {first[1]:.3f}.")
    print(f"The game is worth {run.value:.4f} to the smuggler.")
