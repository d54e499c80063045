"""Formulas from other tools."""
