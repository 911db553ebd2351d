"""From the experts' opinions to one calibrated answer."""
