"""Training an SVM: kernels, solvers, hyperparameters, and the fitted state."""
