"""Why an answer was given, found by asking the model itself about altered events."""
