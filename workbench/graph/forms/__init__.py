"""Equal forms of a graph, of which one may be faster. Only a measurement tells."""
