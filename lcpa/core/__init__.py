"""What users state and get back: problems, constraints, results, scorecards and the adapter interface."""
