"""What every command shares: settings, the run folder, checkpoints, progress and signals."""
