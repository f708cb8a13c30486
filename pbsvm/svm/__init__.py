"""Training an SVM: kernels, solvers, settings, and the fitted state."""
