"""Protocols, metrics and tables of results."""
