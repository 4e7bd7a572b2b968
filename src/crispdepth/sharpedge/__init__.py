"""SharpEdge: the dual-prior network, its labels and its loss."""
