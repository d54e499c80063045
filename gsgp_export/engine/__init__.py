"""The training methods, and the operator history that they record."""
