"""Pure functions: returns and traces, losses, running statistics, shuffling."""
