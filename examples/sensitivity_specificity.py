"""
A guaranteed sensitivity
========================

Set a threshold that catches 90% of cancers, see the specificity that follows, and work out how many
patients a new study needs.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer

from pbsvm import CertifiedClassifier, labels_needed
from pbsvm.plotting import CertificateDisplay

data = load_breast_cancer()
model = CertifiedClassifier(min_recall=0.9, pos_label="malignant")
print(model.fit(data.data, data.target_names[data.target]).certificate_)

# A new study at a fixed threshold, whose error, sensitivity and specificity will share delta.
n_patients = labels_needed(0.04, 0.1, n_figures=3, prevalence=0.37)
print("Patients needed to certify a sensitivity of 0.9, if it is truly 0.96:", n_patients)

CertificateDisplay.from_certificate(model.certificate_)
plt.show()
