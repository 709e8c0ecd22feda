"""Neural translation from monolingual text alone."""
