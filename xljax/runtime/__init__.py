"""Devices, precision, files and progress: what every other layer runs on."""
