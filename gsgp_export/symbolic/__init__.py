"""Reconstruction, conversion to and from sympy, and simplification."""
