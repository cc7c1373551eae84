"""What a user can set. Nothing here imports JAX, so mistakes and help come quickly."""
