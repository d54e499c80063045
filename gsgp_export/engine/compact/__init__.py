"""The search for small formulas and exact laws."""
