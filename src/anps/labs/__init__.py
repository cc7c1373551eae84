"""Experiments against exact answers."""
