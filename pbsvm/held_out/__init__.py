"""The steps of a hold-out: split the rows, train on some, and test on the others."""
