"""Paragraphs that many docstrings share. A line `$name` in a docstring stands for one of them."""

import re
from collections.abc import Callable
from inspect import cleandoc, isfunction
from textwrap import indent
from typing import TypeVar

T = TypeVar("T", bound=Callable[..., object])

_SHARED = {
    "inputs": """
        In every method, `X` may be:

        - a Polars, pandas or Arrow table, or a dict of columns;
        - a NumPy array, a SciPy sparse matrix, or a list of rows, dicts or texts;
        - a path or a Polars LazyFrame, which is read in batches;
        - a Dask DataFrame, which is worked on where it is, and gives lazy predictions;
        - an Arrow reader, a DuckDB relation, or an iterator of rows or tables.

        Strings, dates and blanks need no encoding: a blank or an unseen level is no evidence.
        Columns match by name where there are names, and otherwise by position. `y` and
        `sample_weight` are each the name of a column of `X`, or one value per row. A call that
        fails leaves the estimator as it was.
    """,
    "attributes": """
        classes_ : ndarray of shape (n_classes,)
            The sorted labels.
        class_prior_ : ndarray of shape (n_classes,)
            The probability of each class before any evidence.
        class_count_ : ndarray of shape (n_classes,)
            The weight of each class's training rows.
        kinds_ : dict
            How each column is modelled, or why it is left out.
        rule_ : Rule
            The rule that `decide` follows when it is given none.
        feature_importances_ : ndarray of shape (n_features_in_,)
            Each input column's share of the bits in `importance()`.
        n_features_in_ : int
            The number of input columns, without those of the labels and weights.
        feature_names_in_ : ndarray of shape (n_features_in_,)
            Their names. It is defined only if the training columns had names.
    """,
    "columns": """
        columns : str or {column: kind}, optional
            One kind for all the columns, or a kind for some, with "*" for the rest. Kinds that
            are not given are inferred. They are "categorical", "gaussian", "kde", "bernoulli",
            "poisson", "multinomial", "complement", "text", "date", "vector" and "ignore".
            "number" is the same as "gaussian", and "category" as "categorical".
    """,
    "alpha": """
        alpha : float, default=1.0
            The pseudo-count of each level: 0 is maximum likelihood, and 1 is Laplace's rule.
    """,
    "shrinkage": """
        shrinkage : "auto" or float from 0 to 1, default="auto"
            How far the correlations move toward zero; 0 is the maximum-likelihood covariance.
    """,
    "priors": """
        priors : "uniform", {class: probability} or list in class order, optional
            The probability of each class before any evidence. By default, the class frequencies.
        prior_alpha : float or {class: count}, default=0.0
            A pseudo-count for the class frequencies.
    """,
    "X": """
        X : table, array, sparse matrix, list or path
            The rows, in any form that the estimator's own docstring lists.
    """,
    "row": """
        row : dict, pandas row, sequence or table
            One row. A sequence has a value for each column.
    """,
    "y": """
        y : str or array-like of shape (n_rows,)
            The name of the column of labels, or a label for each row.
    """,
    "y_or_target": """
        y : str or array-like of shape (n_rows,), optional
            The name of the column of labels, or a label for each row. By default it is the
            column that was the target in training.
    """,
    "sample_weight": """
        sample_weight : str or array-like of shape (n_rows,), optional
            The name of the column of weights, or a weight for each row.
    """,
    "threshold_and_costs": """
        threshold : {class: probability} or float, optional
            Choose a class when its probability is at least this. With two classes, a bare number
            is for the rarer.
        costs : {(true, predicted): cost} or matrix with a row per true class, optional
            Choose the least expected cost. Any other mistake costs 1, and a right answer 0.
    """,
    "confidence_and_top": """
        min_confidence : float, optional
            Answer "unsure" where the chosen class is less probable than this.
        top : {class: n_rows} or int, optional
            Choose the class for exactly those rows that are likeliest to have it. Give at most
            one of `threshold`, `costs` and `top`.
    """,
    "positive": """
        positive : label, optional
            The class of interest. Of two classes, it is by default the rarer.
    """,
    "test_and_folds": """
        test : bool, optional
            True scores the model on these rows. False takes them for the training rows, and
            cross-validates. By default they are the training rows if their statistics agree.
        folds : int, optional
            The number of folds: by default 10, or 5 past 50,000 rows.
    """,
    "group_and_time": """
        group : str or array-like of shape (n_rows,), optional
            Keep each group's rows in one fold.
        time : str or array-like of shape (n_rows,), optional
            Predict each period from the earlier ones. Like `group`, the column is a feature only
            if the model's `columns` names it.
    """,
    "credibility": """
        credibility : float, default=0.95
            The posterior probability that each interval holds.
    """,
    "figure": """
        matplotlib.figure.Figure
            A notebook shows it, and its `savefig` saves it.
    """,
}


def with_shared_docs(documented: T) -> T:
    """Fill the shared paragraphs into a function's docstring, or a class's and its methods'."""
    for each in (documented, *filter(isfunction, vars(documented).values())):
        if each.__doc__:
            each.__doc__ = re.sub(r"(?m)^( *)\$(\w+)$", _paragraph, each.__doc__)
    return documented


def _paragraph(line: re.Match[str]) -> str:
    return indent(cleandoc(_SHARED[line[2]]).rstrip(), line[1])
