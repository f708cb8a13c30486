"""
Categories and missing values
=============================

Certify a whole pipeline on a made-up table. The plot shows how the PAC-Bayes bound depends on μ,
the length of the posterior's mean. The certificate takes the best μ, or the compression bound if
that is lower.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from pbsvm import BoundSearch, Certificate, PriorSVC
from pbsvm.plotting import BoundCurveDisplay

random = np.random.default_rng(0)
table = pd.DataFrame(
    {
        "age": random.normal(55, 12, 1500),
        "marker": random.normal(4, 1, 1500),
        "site": pd.Categorical(random.choice(["north", "south", "coast"], 1500)),
    }
)
risk = table["age"] / 12 + 2 * table["marker"] + 2 * (table["site"] == "coast")
outcome = np.where(risk + random.normal(0, 0.3, 1500) > 13.3, "ill", "well")
table.loc[random.random(1500) < 0.05, "age"] = np.nan

# The steps are fitted on a few reserved rows, which may lack a category.
columns = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "marker"]),
    (OneHotEncoder(handle_unknown="ignore"), ["site"]),
)
search = BoundSearch(make_pipeline(columns, PriorSVC()), random_state=0).fit(table, outcome)
print(search.certificate_)
print(pd.DataFrame(search.results_).nsmallest(3, "rank")[["C", "method", "error_bound"]])

kept = Certificate.from_json(search.certificate_.to_json())
print("The stored certificate adds up and is about these rows:", kept.matches(table, outcome))

BoundCurveDisplay.from_estimator(search)
plt.show()
