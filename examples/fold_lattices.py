"""Folds crambin on each lattice. The more neighbours a site has, the lower the energy can go."""

import playout

CRAMBIN = "TTCCPSIVARSNFNVCRLPGTPEAICATYTGCIIIPGATCPGDYAN"

if __name__ == "__main__":
    for lattice in ("square", "cubic", "fcc"):
        result = playout.fold(CRAMBIN, lattice=lattice, energy="hhpnx", steps=10**6, quiet=True)
        best = result.folds[0]
        print(f"{lattice}: {best.picture} has energy {best.energy}")
