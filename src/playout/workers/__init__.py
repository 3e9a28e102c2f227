"""One pool of stateful workers, as local processes or on a Ray cluster."""
