"""Supervised neural translation: multilingual, and fused with BERT."""
