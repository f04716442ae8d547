"""Frames to a normalised walk."""
