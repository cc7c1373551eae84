"""One short file for each algorithm, over the parts that they share."""
