"""Tracks of masks to checked, normalised walks."""
