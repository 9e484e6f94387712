"""From vectors or a graph to an answer for each node: a label, a cluster or how odd it is."""
