"""Following an amplifier that drifts, with the coefficients that a design can reload."""
