"""A solver for flop, turn and river spots of no-limit hold'em. See docs/postflop.md."""
