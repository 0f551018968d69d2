"""Find wrong, missing and misplaced labels, from out-of-fold predictions and the detector."""
