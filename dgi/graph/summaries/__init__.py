"""Features of each node from the values and times of its edges, by relation and direction."""

from dgi.graph.summaries.summaries import Summaries
