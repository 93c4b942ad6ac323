"""Examples to a fit: training, folds and calibration."""
