"""Frozen models from the hub: loading them, running them and keeping what they compute."""
