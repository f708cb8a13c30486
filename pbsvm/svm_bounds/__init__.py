"""From a fitted SVM to the margins, norms and penalties that the theorems take."""
