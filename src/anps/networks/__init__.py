"""Encoders for spaces, layers, action distributions, and the agent that joins them."""
