"""The nine published methods."""
