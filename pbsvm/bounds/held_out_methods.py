"""The methods that count errors on rows that a classifier never saw: the unreserved ones."""

from typing import Any

from pbsvm._typing import Array
from pbsvm.bounds import recall
from pbsvm.bounds.disagreement import DisagreementTerms, disagreement_terms
from pbsvm.bounds.holdout import HoldoutTerms, holdout_terms
from pbsvm.bounds.method import BoundResult, Figure, Method, errs_on, scopes_of
from pbsvm.bounds.record import Record
from pbsvm.bounds.scope import Scope
from pbsvm.bounds.terms import CountedTerms, Terms, agree, require
from pbsvm.data.labels import class_index
from pbsvm.data.sample import Sample
from pbsvm.data.subgroups import Subgroups
from pbsvm.reports import statements


def n_shares(record: Record, terms: Terms) -> int:
    """The figure with these terms has δ divided by this number."""
    if not record.error_terms.sets_threshold:
        return record.n_figures
    main, in_subgroup = recall.shares(len(record.subgroup_terms))
    return in_subgroup if any(terms is cell.terms for cell in record.subgroup_terms) else main


class Holdout(Method):
    terms: type[CountedTerms] = HoldoutTerms
    name = "holdout"

    @staticmethod
    def by_errors(
        sample: Sample, predicted: Array, delta: float, per_class: bool, subgroups: Subgroups
    ) -> BoundResult:
        scopes, is_wrong = (
            scopes_of(sample, ~sample.reserved, per_class, subgroups),
            predicted != sample.labels,
        )
        figures = [
            Figure(
                s, holdout_terms(s.total(is_wrong), s.size, delta, len(scopes), sample.is_grouped)
            )
            for s in scopes
        ]
        return BoundResult(figures, predicted)

    def redo(self, record: Record, terms: HoldoutTerms, is_gibbs: bool) -> CountedTerms:
        return holdout_terms(
            terms.errors, terms.n_samples, record.delta, n_shares(record, terms), record.is_grouped
        )

    def check(self, record: Record) -> None:
        if type(record.error_terms) is self.terms:
            errors = self.figures(record)[0].errors
            require(errors <= record.n_errors <= errors * record.n_rows + 0.5, "n_errors is wrong")
            for whole in self.partitions(record):
                agree("n_errors", record.n_errors, sum(terms.errors for terms in whole))

    def describe(self, record: Record) -> str:
        name = "Hoeffding-Bentkus" if record.is_grouped else "Clopper-Pearson"
        return (
            f"Hold-out ({name}) bound for {record.estimator}; predict() {errs_on(record, 'test')}."
        )


class Disagreement(Holdout):
    terms, name = DisagreementTerms, "disagreement"

    @staticmethod
    def by_disagreements(
        sample: Sample,
        predicted: Array,
        pool: Sample,
        refitted: Array,
        delta: float,
        per_class: bool,
        population: Array,
    ) -> BoundResult:
        """`predicted` and `pool.labels` come from the reference, `refitted` from the classifier.

        `population` marks the labelled rows that are drawn as the held-out ones are.
        """
        if (pool.labels < 0).any():
            raise ValueError("The reference predicts a class that is not among its classes_.")
        scopes, is_wrong = (
            scopes_of(sample, ~sample.reserved, per_class),
            predicted != sample.labels,
        )
        unlabeled, differs, figures = Scope(pool.draws, ~pool.reserved), refitted != pool.labels, []
        for scope in scopes:
            total, in_class = unlabeled.total(differs), (0, 0)
            if scope.name.label is not None:
                index = class_index(sample.classes, scope.name.label)
                total = unlabeled.count(differs & (pool.labels == index))
                in_class = (
                    sample.count(population & (sample.labels == index)),
                    sample.count(population),
                )
            terms = disagreement_terms(
                (scope.total(is_wrong), scope.size), (total, unlabeled.size), in_class,
                delta, len(scopes), sample.is_grouped,
            )  # fmt: skip
            figures.append(Figure(scope, terms))
        return BoundResult(figures, predicted, assumptions=(statements.FRESH_UNLABELED,))

    def redo(self, record: Record, terms: Any, is_gibbs: bool) -> CountedTerms:
        return disagreement_terms(
            (terms.errors, terms.n_samples), (terms.disagreements, terms.n_unlabeled),
            (terms.n_in_class, terms.n_labeled), record.delta, record.n_figures, record.is_grouped,
        )  # fmt: skip

    def check(self, record: Record) -> None:
        require(len(self.figures(record)) == len(record.all_terms), "the methods differ")
        super().check(record)
        overall, _, *classes = self.figures(record)
        require(overall.n_in_class == overall.n_labeled == 0, "the overall figure has no class")
        for terms in classes:
            agree("n_unlabeled", terms.n_unlabeled, overall.n_unlabeled)
            agree("n_labeled", terms.n_labeled, classes[0].n_labeled)
            require(
                terms.n_samples <= terms.n_in_class <= terms.n_labeled > 0, "a class is too small"
            )
        if classes and not record.is_grouped:
            agree("n_labeled", classes[0].n_labeled, sum(terms.n_in_class for terms in classes))
            total = sum(terms.disagreements for terms in classes)
            agree("the disagreements", overall.disagreements, total)

    def describe(self, record: Record) -> str:
        terms = self.figures(record)[0]
        return (
            f"Disagreement bound for {record.estimator}. A reference classifier "
            f"{errs_on(record, 'held-out')}, and predict() differs from it on "
            f"{terms.disagreements:.6g} of {terms.n_unlabeled} unlabelled {record.unit}s."
        )
