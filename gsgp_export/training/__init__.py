"""From a data set to a scored, calibrated model."""
