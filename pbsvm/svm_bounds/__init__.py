"""From a fitted SVM to the margins, norms and prices that the theorems take."""
