"""From files of raw text to batches."""
