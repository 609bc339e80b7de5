"""The scorecard: its conditions, scoring, printing, exports and model file."""
