"""Hold'em's states, and the compiled rules of its betting.

A state is a row of int16. Seat 0 has the button and posts the small blind.
"""

import numpy as np

from playout.kernels import kernel

STACK, SMALL_BLIND, BIG_BLIND = 200, 1, 2
FOLD, CALL, HALF, POT, DOUBLE = range(5)
ACTIONS = 5
PER_STREET = 4  # Actions. The last of them cannot be a raise.
EQUITY_SCALE = 10_000
FEATURES = 61

# The columns of a state.
PLAYER = 0
STREET = 1
TURN = 2  # Actions so far on this street.
LAST_RAISE = 3
LOSER = 4  # The seat that has folded, or that a showdown would beat, or -1 for a split pot.
BETS = 5  # [seat]: chips put in, over all streets.
HOLES = 7  # [seat, 2]
BOARD = 11  # [5]: dealt at the start, and seen a street at a time.
EQUITY = 16  # [seat, street]
CATEGORY = 24  # [seat, street]
MOVES = 32  # [street, turn]: the action plus 1.
RAISES = 48  # [street, turn]: a raise, in thousandths of the pot after a call.
COLUMNS = 64

_OVER = -2


@kernel()
def raise_by(state: np.ndarray, action: int) -> int:
    """Chips beyond a call: at least the last raise and a big blind, and at most all in."""
    high = max(state[BETS], state[BETS + 1])
    return min(max(high << action - HALF, state[LAST_RAISE], BIG_BLIND), STACK - high)


@kernel()
def legal(states: np.ndarray) -> np.ndarray:
    """Bool `[B, ACTIONS]`: the legal actions of the player to move."""
    allowed = np.zeros((len(states), ACTIONS), np.bool_)
    for row in range(len(states)):
        state, smaller = states[row], 0
        allowed[row, FOLD] = state[BETS] != state[BETS + 1]
        allowed[row, CALL] = True
        if state[TURN] < PER_STREET - 1:
            for action in range(HALF, ACTIONS):  # Of raises that are clamped alike, one is legal.
                chips = raise_by(state, action)
                allowed[row, action], smaller = chips > smaller, chips
    return allowed


@kernel()
def step(states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """A copy of `states` `[B, COLUMNS]` after `actions` `[B]`."""
    after = states.copy()
    for row in range(len(after)):
        state, action = after[row], actions[row]
        seat, slot = state[PLAYER], PER_STREET * state[STREET] + state[TURN]
        high = max(state[BETS], state[BETS + 1])
        state[MOVES + slot] = action + 1
        state[TURN] += 1
        state[PLAYER] = 1 - seat
        if action == FOLD:
            state[PLAYER], state[LOSER] = _OVER, seat
        elif action == CALL:
            state[BETS + seat] = high
            if high == STACK or (state[TURN] > 1 and state[STREET] == 3):
                state[PLAYER] = _OVER
            elif state[TURN] > 1:
                state[STREET] += 1
                state[PLAYER], state[TURN], state[LAST_RAISE] = 1, 0, 0
        else:
            chips = raise_by(state, action)
            state[BETS + seat], state[LAST_RAISE] = high + chips, chips
            state[RAISES + slot] = 500 * chips // high
    return after


@kernel()
def features(states: np.ndarray) -> np.ndarray:
    """Position, chips, the betting so far, and the strength of the hand on each street so far."""
    rows = np.zeros((len(states), FEATURES), np.float32)
    for index in range(len(states)):
        state, row = states[index], rows[index]
        seat, street = state[PLAYER], state[STREET]
        mine, theirs = state[BETS + seat], state[BETS + 1 - seat]
        row[street] = 1
        row[4] = seat
        row[5] = 2 * theirs / STACK
        row[6] = np.sqrt(mine / STACK)
        row[7] = 2 * (theirs - mine) / theirs
        row[8] = theirs == STACK
        for past in range(street + 1):
            row[9 + past] = 4 * (state[EQUITY + 4 * seat + past] / EQUITY_SCALE - 0.5)
            for turn in range(PER_STREET - 1):
                move, at = state[MOVES + PER_STREET * past + turn], 13 + 6 * past + 2 * turn
                row[at] = (move > HALF) - (move == CALL + 1)
                row[at + 1] = state[RAISES + PER_STREET * past + turn] / 1000
        equity = state[EQUITY + 4 * seat + street] / EQUITY_SCALE
        for level in range(10):  # Finer towards the top, where the large pots are decided.
            row[37 + level] = min(max(10 * (1 - np.sqrt(1 - equity)) - level, 0), 1)
        row[47] = 4 * (equity - 0.5)
        row[48 + min(state[CATEGORY + 4 * seat + street], 6)] = 1
        a, b = state[HOLES + 2 * seat], state[HOLES + 2 * seat + 1]
        row[55], row[56], row[57] = max(a, b) // 4 / 12, min(a, b) // 4 / 12, a % 4 == b % 4
        shown = street + 2 if street else 0
        for place in range(shown):
            card, suited = state[BOARD + place], 0
            for other in range(shown):
                suited += state[BOARD + other] % 4 == card % 4
                if other != place and state[BOARD + other] // 4 == card // 4:
                    row[58] = 1  # The board is paired.
            if suited >= 3:
                row[59] = 1  # It allows a flush.
            if street < 3 and suited + (a % 4 == card % 4) + (b % 4 == card % 4) == 4:
                row[60] = 1  # The hand draws to one.
    return rows
