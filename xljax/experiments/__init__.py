"""A config becomes the resumable stages of a run."""
