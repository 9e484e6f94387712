"""From a graph's files to a `Graph`: `planning` makes every guess, and `loading` makes none."""
