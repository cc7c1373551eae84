"""One adapter for each suite, onto two protocols: device and host."""
