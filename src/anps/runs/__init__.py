"""One run and its folder: settings, metrics, checkpoints and saved policies."""
