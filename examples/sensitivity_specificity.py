"""Guaranteed sensitivity and specificity, which hold together with the error bound."""

from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pbsvm import BoundSearch, PriorSVC

data = load_breast_cancer()
# As in scikit-learn, the class that sorts last is the positive one: here "malignant".
diagnosis = data.target_names[data.target]

model = make_pipeline(StandardScaler(), PriorSVC(prior="learned", class_weight="balanced"))
search = BoundSearch(model, per_class=True, random_state=0).fit(data.data, diagnosis)
print(search.certificate_)
