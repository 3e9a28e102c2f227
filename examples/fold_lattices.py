"""Folds crambin on each lattice. The more neighbours a site has, the lower the energy can go."""

from playout.api.fold import fold

CRAMBIN = "TTCCPSIVARSNFNVCRLPGTPEAICATYTGCIIIPGATCPGDYAN"

if __name__ == "__main__":
    for lattice in ("square", "cubic", "fcc"):
        result = fold(CRAMBIN, lattice=lattice, energy="hhpnx", steps=2_000_000, quiet=True)
        best = result.folds[0]
        print(f"{lattice}: {best.picture} has energy {best.energy}")
