"""What the theorems need to know of a fitted SVM, measured with allowances for rounding."""
