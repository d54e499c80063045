"""The default method: guided geometric mutation, least squares and Adam."""
