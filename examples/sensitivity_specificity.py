"""A threshold with a guaranteed sensitivity, the specificity that follows, and a label budget."""

from sklearn.datasets import load_breast_cancer

from pbsvm import CertifiedClassifier, labels_needed

data = load_breast_cancer()
model = CertifiedClassifier(min_recall=0.9, pos_label="malignant")
print(model.fit(data.data, data.target_names[data.target]).certificate_)

print("Held-out rows to certify 0.05 when the true error is 0.02:", labels_needed(0.02, 0.05))
