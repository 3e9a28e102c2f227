"""What the decoders of quantum codes share: Stim's files, peers, and sinter's interface."""
