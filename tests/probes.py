"""Small environments whose true values are known."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Constant(gym.Env):
    """One state and a reward for every step. It ends after `length` steps, with the given flags."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=5, terminated=False, truncated=True, reward=1.0):
        self.length, self.flags, self.reward = length, (terminated, truncated), reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        flags = self.flags if self.t >= self.length else (False, False)
        return np.zeros(1, np.float32), self.reward, *flags, {}


class Match(gym.Env):
    """One step. It shows a number from -1 to 1 through `show`, and pays for that same action."""

    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, space=None, show=None, pay=1.0):
        self.observation_space = spaces.Discrete(3, start=-1) if space is None else space
        self.show, self.pay = show or (lambda n: n), pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.number = int(self.np_random.integers(-1, 2))
        return self.show(self.number), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.show(self.number), self.pay * (action == self.number), True, False, {}


class Forbidden(gym.Env):
    """Two steps. Action 2 pays 100 in state 0, and is illegal in state 1, where action 1 pays 1.

    The network carries that value over, so the illegal action looks the best. The mask at the end
    is all false.
    """

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(3)
    masks = ([1, 1, 1], [1, 1, 0], [0, 0, 0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {"action_mask": np.array(self.masks[0], np.int8)}

    def step(self, action):
        assert self.masks[self.t][action], "an illegal action was taken"
        reward = [[0, 0, 100], [0, 1]][self.t][action]
        self.t += 1
        info = {"action_mask": np.array(self.masks[self.t], np.int8)}
        return min(self.t, 1), reward, self.t == 2, False, info


class Coin(Constant):
    """One step that pays 0 or 4 with equal chances."""

    def step(self, action):
        return np.zeros(1, np.float32), 4.0 * self.np_random.integers(2), True, False, {}


class Counter(gym.Env):
    """Shows (episode, step) in one array that it changes in place. Episodes differ in length."""

    observation_space = spaces.Box(0, np.inf, (2,), np.float64)
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.shown = np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.length = int(self.np_random.integers(1, 7))
        self.shown[:] = 10 * self.np_random.integers(10**5) + self.length, 0
        return self.shown, {}

    def step(self, action):
        self.shown[1] += 1
        return self.shown, np.array([1.0]), False, np.bool_(self.shown[1] == self.length), {}


class Faulty(Constant):
    """Its step number `at` returns something wrong."""

    def __init__(self, field="reward", value=float("nan"), at=137):
        super().__init__(length=1000)
        self.field, self.value, self.at, self.count = field, value, at, 0

    def step(self, action):
        outcome = list(super().step(action))
        self.count += 1
        if self.count == self.at:
            outcome[{"observation": 0, "reward": 1, "info": 4}[self.field]] = self.value
        return tuple(outcome)


class Unrepeatable(Constant):
    """Takes its randomness from the system, so no episode can be played again."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.random.default_rng().uniform(-1, 1, 1), {}

    def step(self, action):
        return np.random.default_rng().uniform(-1, 1, 1), *super().step(action)[1:]


class Chatty(Constant):
    """Prints, from Python and from below it, and can be slow."""

    def __init__(self, wait=0.0):
        super().__init__()
        self.wait = wait
        print("hello from Python")
        os.write(1, b"hello from C\n")

    def step(self, action):
        time.sleep(self.wait)
        return super().step(action)


class Mishap(gym.Wrapper):
    """CartPole that notes each process it is stepped in, and goes wrong in workers.

    At its step `at` it raises, hangs or dies: each time, or with `once` in one process only.
    """

    def __init__(self, folder, how=None, at=40, once=False):
        super().__init__(gym.make("CartPole-v1"))
        self.folder, self.how, self.at, self.once, self.count = Path(folder), how, at, once, 0

    def reset(self, *, seed=None, options=None):
        if seed is not None and self.count == 0:
            with (self.folder / f"process-{os.getpid()}").open("a") as file:
                file.write(f"{seed} {os.environ.get('RAY_RAYLET_PID')}\n")
        return super().reset(seed=seed, options=options)

    def step(self, action):
        self.count += 1
        if self.how and self.count == self.at and self.first():
            if self.how == "hang":
                time.sleep(1000)
            if self.how == "die":
                os._exit(7)
            raise RuntimeError("the simulator broke")
        return super().step(action)

    def first(self):
        try:
            (self.folder / "happened").touch(exist_ok=not self.once)
        except FileExistsError:
            return False
        return True


class Aim(Constant):
    """One step, which pays less the further its action is from `best`."""

    def __init__(self, space=None, best=(4, 2, 7)):
        self.action_space = space or spaces.Box(np.float32([0, -1, 7]), np.float32([5, 3, 7]))
        self.best = np.array(best)

    def step(self, action):
        assert self.action_space.contains(action), action
        return np.zeros(1, np.float32), -np.square(action - self.best).sum(), True, False, {}


class Steady(Constant):
    """`Constant`, with Box actions."""

    action_space = spaces.Box(-1, 1, (1,))


class Spot(gym.Env):
    """One step. A bright spot lies in the first or last corner, and the action says which."""

    def __init__(self, shape=(3, 20, 24), box=False, dtype=np.uint8):
        self.observation_space = spaces.Box(0, 255, shape, dtype)
        self.action_space = spaces.Box(-1, 1, (1,)) if box else spaces.Discrete(2)
        self.box = box

    def picture(self, side):
        picture = np.full(self.observation_space.shape, 40, self.observation_space.dtype)
        picture.flat[-side] = 250
        return picture

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return self.picture(self.side), {}

    def step(self, action):
        reward = action[0] * (2 * self.side - 1) if self.box else action == self.side
        return self.picture(self.side), reward, True, False, {}


class Recall(gym.Env):
    """Shows a sign, then two blanks, and then pays for the action that names the sign."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.sign = 0, int(self.np_random.integers(2))
        return np.float32([2 * self.sign - 1]), {}

    def step(self, action):
        self.t += 1
        return np.float32([0]), self.t == 3 and action == self.sign, self.t == 3, False, {}


def tiny_network(shape, key):
    import equinox as eqx
    import jax

    return eqx.nn.MLP(shape[0], 16, 16, 1, final_activation=jax.nn.gelu, key=key)


if "Chatty-v0" not in gym.registry:
    gym.register("Chatty-v0", Chatty)


class Follow(gym.Env):
    """Each step pays 1 less the squared distance of the action from the first reading."""

    observation_space, action_space = spaces.Box(-1, 1, (11,)), spaces.Box(-2, 2, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._next(), {}

    def step(self, action):
        reward, self.steps = 1 - float(action[0] - self.seen[0]) ** 2, self.steps + 1
        return self._next(), reward, False, self.steps == 10, {}

    def _next(self):
        self.seen = np.float32(self.np_random.uniform(-1, 1, 11))
        return self.seen
