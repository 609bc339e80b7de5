"""What analysts touch: tables, binarising, the estimator, the command line and the report."""
