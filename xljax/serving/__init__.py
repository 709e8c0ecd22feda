"""Trained models as users run them."""
