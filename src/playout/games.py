"""The one table of the built-in games. A game's module is imported when the game is opened."""

# From a game's name to its `solving.sources.BuiltInGame`.
GAMES = {
    "kuhn": "playout.problems.poker.games:KUHN",
    "leduc": "playout.problems.poker.games:LEDUC",
    "holdem": "playout.problems.poker.games:HOLDEM",
}
