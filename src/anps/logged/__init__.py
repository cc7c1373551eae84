"""Recording episodes, and judging a policy by those of another."""
