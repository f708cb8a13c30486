"""The certificate: its bounds, the terms behind them, and what they assume."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pbsvm._typing import Column, Estimator, Label, Table
from pbsvm.bounds.record import Record
from pbsvm.data.fingerprint import fingerprint, hash_of_classes
from pbsvm.data.labels import as_labels, equal_labels, to_jsonable
from pbsvm.reports import figures, follow_up, page, printout, serialisation, verification
from pbsvm.reports.nouns import Nouns, singular_and_plural


@dataclass(frozen=True, repr=False, kw_only=True)
class Certificate(Record):
    """With probability at least 1 − `delta`, all the bounds in a certificate hold together.

    A certificate cannot be changed. It prints in plain words, and renders as HTML in a notebook.
    `docs/reports.md` says how to read one.

    Attributes
    ----------
    error_bound : float
        Bounds the true error of ``predict``. This is the bound to quote.
    gibbs_bound : float or None
        Bounds the true error of the *randomised* classifier, as papers do. Only PAC-Bayes has one.
    class_bounds : dict
        Each label's bound on the error of ``predict`` within that class; empty unless asked for.
    subgroup_bounds : dict
        The bound on the error within each subgroup; see the notes.
    requirement : {"min_recall", "min_precision", "max_error", "coverage"} or None
        The argument for which these rows set a threshold.
    required_level : float or None
        The value that was asked for.
    rule : str or None
        How the bounds at a threshold were worked out. It also names a threshold that was given.
    threshold : float or None
        In the units of the score: a row that scores at least this is called positive, or for a
        model that abstains is accepted. None if there is no threshold, or if none passed.
    threshold_label : label or None
        The class that a row is given if it reaches the threshold. None for a model that abstains.
    threshold_probability : float or None
        The threshold as the model's probability of that class, or for a model that abstains of the
        predicted one. None unless the score is known to convert to it.
    precision_bound : float or None
        The true precision is at least this. None if it was not asked for, or no threshold passed.
    accepted_error_bound : float or None
        For a model that abstains, the true error among the accepted rows is at most this.
    accepted_share_bound : float or None
        For such a model, at least this share of new rows is accepted.
    acceptance_terms : AcceptanceTerms or None
        The counts behind those three, such as ``n_accepted`` and ``n_losses``.
    gain_bound : float or None
        The previous model's true error less this one's is at least this. None if not asked for.
    gain_terms : GainTerms or None
        ``n_gained`` test rows are wrong under the previous model alone, and ``n_lost`` under this.
    earlier_guarantees : tuple
        From `holdout_bound`: the ``figure`` and ``bound`` that the model's own certificate leads
        with. See `contradicted`.
    method : str
        The method behind `error_bound`; see the notes.
    methods : tuple of str
        Those that shared `delta`: two for ``method="auto"``. Each bound's terms name its own.
    delta : float
    n_samples : int
        The rows counted, which leaves out reserved rows and those of a learned prior. With
        groups, the groups counted.
    unit : {"row", "group"}
        What `n_samples` counts.
    n_rows : int
        The rows in those `n_samples`.
    n_train_rows, n_train_groups : int or None
        The rows that the model was fitted on, and any groups in them. None if that is unknown.
    n_features : int or None
        The columns that the model was given. It is unknown for a precomputed kernel.
    feature_names : tuple of str
        The names of the first 50, if they had names. Long ones are cut, and ``==`` ignores them.
    auc, auc_standard_error : float or None
        No guarantee: the area under the ROC curve on the held-out rows, for two classes whose
        predictions follow a score. The standard error is DeLong's, for independent rows only.
    roc_counts : tuple of pairs
        Some points of that curve: the rows of the first and of the second class that reach a score.
    prior : str or None
        As asked for; with "auto", the terms name the winner. None without PAC-Bayes.
    priors : tuple of str
        Those that shared PAC-Bayes's part of `delta`.
    form : str or None
        "tight", "sharp" or "published". None without PAC-Bayes.
    error_terms, gibbs_terms : Terms
        The numbers behind the two bounds. Other methods than PAC-Bayes have terms of their own,
        which `docs/api.md` lists.
    class_terms : dict
        Those behind each class bound.
    n_errors : int
        The counted rows that ``predict`` gets wrong; for a disagreement bound, that its reference
        does.
    baseline_error : float
        The error, on the counted rows, of always guessing their commonest class.
    beats_baseline : bool
        Whether `error_bound` is below that.
    n_classes : int
    classes : tuple
        The labels, as JSON values.
    confusion : tuple of tuples
        For held-out rows and up to 30 classes, the held-out rows of each true class (a row)
        by their predicted class (a column), in the order of `classes`.
    subgroup_terms, counts : tuple
        What `figures` is made from.
    pos_label : label or None
        The class that sensitivity is about. None is the second of two.
    assumptions : tuple of str
        What must be true, and cannot be checked, for the guarantee to hold.
    assumption_keys : tuple of str
        A short name for each of those, such as "independent rows", which no release rewords.
    notes : tuple of str
        What was noticed about this fit or these data.
    estimator : str
    settings : dict
        The estimator's parameters, as JSON values. The hold-out methods add the "fitted_model", and
        any "chosen_params" and "threshold". A setting of over 20,000 characters is cut.
    fingerprint, predictions_hash : str
        Hashes of the rows and labels, and of the model's predictions on them; see `matches`.
    library_version : str

    Notes
    -----
    `method` is "pac-bayes", "compression", "holdout" or "disagreement".

    The keys of `subgroup_bounds` are ``(column, value)``. A single column with no name is called
    "subgroup". The classes within a subgroup are in `figures`.

    Examples
    --------
    >>> from pbsvm import Certificate, certify_predictions
    >>> y_true = [0, 1] * 100
    >>> cert = certify_predictions(y_true, [1] * 8 + y_true[8:], per_class=True)
    >>> cert.n_errors, round(cert.error_bound, 3)
    (4, 0.053)
    >>> Certificate.from_json(cert.to_json()) == cert
    True
    """

    @property
    def figures(self) -> list[dict[str, Any]]:
        """A row for each bound on ``predict``, for `pandas.DataFrame`.

        Each has the "figure", its subgroup's "column" and "value", its class's "label", the counts
        "n_samples", "n_rows" and "n_errors", and the "observed" error rate beside its "bound".
        Every bound is an upper one, so a rate such as precision is listed as "1 - precision".
        With groups, "observed" is a mean over the groups.
        """
        return figures.rows(self)

    @property
    def contradicted(self) -> tuple[str, ...]:
        """The names of the `earlier_guarantees` that these rows contradict; empty if none.

        A name is "error", "sensitivity", "specificity", "precision", "accepted error" or
        "accepted share". If those guarantees hold, the chance that any is named is at most `delta`.
        """
        return follow_up.contradicted(self)

    def verify(self) -> bool:
        """Recompute every bound from its terms. Return True, or raise ValueError on a mismatch.

        This checks the arithmetic. It is no signature: terms that were made up can add up.
        It also fails if the counts, the confusion matrix or the `settings` contradict the bounds.
        Every certificate is verified as it is issued.

        Returns
        -------
        bool
            Always True.
        """
        verification.verify(self)
        return True

    def matches(self, X: Table, y: Column, model: Estimator = None) -> bool:
        """Whether these are the rows and labels, in order, that the certificate was made from.

        Parameters
        ----------
        X, y : array-like
            The rows and their labels, in any container and number type, sparse or dense. For a
            search, they are the rows before any transformer.
        model : classifier, default=None
            If given, it must also predict on these rows as the certified model did.

        Returns
        -------
        bool
            Whether the hashes agree.
        """
        if model is not None and not self.predictions_hash:
            raise ValueError(
                "This certificate is from an earlier release, and does not name its model."
            )
        if not any(fingerprint(X, labels) == self.fingerprint for labels in equal_labels(y)):
            return False
        if model is None:
            return True
        # A step of the model may overwrite the rows that it is given.
        predicted = as_labels(model.predict(deepcopy(X)))
        labels, inverse = np.unique(predicted, return_inverse=True)
        positions = {label: index for index, label in enumerate(self.classes)}
        indices = np.array([positions.get(to_jsonable(label), -1) for label in labels])
        return hash_of_classes(indices[inverse]) == self.predictions_hash

    def predictive_values(self, prevalence: float, pos_label: Label = None) -> tuple[float, float]:
        """Lower bounds on the PPV and the NPV, where this share of the rows is positive.

        They hold together with the class bounds, for every prevalence at once. After case-control
        sampling these, and not `error_bound`, describe the population. With groups, they describe
        a mix in which each group weighs the same.

        Parameters
        ----------
        prevalence : float
            The share of positive rows in the population, from 0 to 1.
        pos_label : label, default=None
            The positive class. None is the certificate's own.

        Returns
        -------
        ppv, npv : float
            The least shares of positive and of negative predictions that are right.

        Examples
        --------
        >>> from pbsvm import certify_predictions
        >>> y_true = [0, 1] * 100
        >>> cert = certify_predictions(y_true, [1] * 8 + y_true[8:], per_class=True)
        >>> ppv, npv = cert.predictive_values(prevalence=0.1)
        >>> round(ppv, 2), round(npv, 3)
        (0.5, 0.995)
        """
        if len(self.class_bounds) != 2:
            raise ValueError("Predictive values need two classes, certified with per_class=True.")
        if not (isinstance(prevalence, Real) and 0 <= prevalence <= 1):  # type: ignore[operator]
            raise ValueError(f"prevalence must be a share from 0 to 1; got {prevalence!r}.")
        share = float(prevalence)
        miss, false_alarm = (
            self.class_bounds[label] for label in self.sides(to_jsonable(pos_label))
        )
        return _precision(share, miss, false_alarm), _precision(1 - share, false_alarm, miss)

    def to_html(
        self,
        prevalence: float | None = None,
        *,
        title: str | None = None,
        notes: str | Sequence[str] | None = None,
        row: str | tuple[str, str] = "row",
        group: str | tuple[str, str] = "group",
    ) -> str:
        """A validation report: one page that needs no other file, and prints well.

        Parameters
        ----------
        prevalence : float, default=None
            If given, the page has `predictive_values` at this share of positive rows.
        title : str, default=None
            The page's heading. None is "Validation report".
        notes : str or list of str, default=None
            Your own paragraphs, such as where the data came from. Like the title, they are plain
            text, and never markup.
        row, group : str or pair of str, default="row" and "group"
            What the page calls them, such as "visit" and "patient". For a plural that does not just
            add an s, give a pair, such as ``("biopsy", "biopsies")``.

        Returns
        -------
        str
            The whole HTML document.

        Examples
        --------
        >>> from pbsvm import certify_predictions
        >>> y_true = [0, 1] * 100
        >>> cert = certify_predictions(y_true, [1] * 8 + y_true[8:], per_class=True)
        >>> "Spam filter" in cert.to_html(title="Spam filter")
        True
        """
        if not isinstance(title, str | None):
            raise TypeError(f"title must be text; got {title!r:.60}.")
        if notes is None:
            notes = []
        paragraphs: Sequence[Any] = notes if isinstance(notes, list | tuple) else [notes]
        if not all(isinstance(paragraph, str) for paragraph in paragraphs):
            raise TypeError(f"notes must be text, or a list of texts; got {notes!r:.60}.")
        predictive = None
        if prevalence is not None:
            ppv, npv = self.predictive_values(prevalence)
            predictive = (float(prevalence), ppv, npv)
        nouns = Nouns(singular_and_plural("row", row), singular_and_plural("group", group))
        return page.document(self, predictive, title or "Validation report", paragraphs, nouns)

    def to_json(self) -> str:
        """The whole certificate as JSON text.

        Returns
        -------
        str
            The text, which `from_json` reads.
        """
        return serialisation.dumps(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> "Certificate":
        """Read and verify the output of `to_json`; raise ValueError if it is damaged or newer.

        Parameters
        ----------
        text : str or bytes
            The JSON itself, not a path.

        Returns
        -------
        Certificate
            Equal to the one that was stored, in this release or an earlier one.
        """
        certificate = cls(**serialisation.loads(text))
        certificate.verify()
        return certificate

    def __getstate__(self) -> dict[str, Any]:
        return serialisation.to_document(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(serialisation.from_pickle(state))

    def __float__(self) -> float:
        return self.error_bound

    def __hash__(self) -> int:
        return hash((self.error_bound, self.gibbs_bound, self.delta, self.fingerprint))

    def __repr__(self) -> str:
        shown = f"error_bound={printout.up(self.error_bound)}"
        if self.gibbs_bound is not None:
            shown += f", gibbs_bound={printout.up(self.gibbs_bound)}"
        shown += f", delta={self.delta:g}, n_samples={self.n_samples}"
        if self.prior is not None:
            shown += f", prior={self.prior!r}"
        return f"Certificate({shown}, method={self.method!r})"

    def __str__(self) -> str:
        return printout.text(self)

    def _repr_html_(self) -> str:
        return page.panel(self)


def _precision(prevalence: float, miss_bound: float, false_alarm_bound: float) -> float:
    """A lower bound on the share of a class's predictions that are right."""
    right = prevalence * (1 - miss_bound)
    wrong = (1 - prevalence) * false_alarm_bound
    return right / (right + wrong) * (1 - 1e-15) if right else 0.0
