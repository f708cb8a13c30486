"""The methods of bounding. Each computes its figures, rechecks them and describes them."""
