"""The forecaster: an entity's class in each of its next periods. `docs/forecasts.md` describes the method."""
