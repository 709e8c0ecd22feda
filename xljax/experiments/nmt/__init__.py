"""Supervised neural translation: multilingual, fused with BERT, and context-aware."""
