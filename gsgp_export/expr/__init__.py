"""Operators, the flat shared-node graph, and its evaluation."""
