"""Agreement with scikit-learn and SciPy where the mathematics is the same."""

import numpy as np
import pytest
from scipy import sparse, special, stats
from sklearn import discriminant_analysis as sk_discriminant
from sklearn import naive_bayes as sk_naive
from sklearn.covariance import oas
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import CountVectorizer
from support import close, summed_evidence

from priorly import JointBayes, LinearDiscriminant, NaiveBayes, QuadraticDiscriminant

WINE, CULTIVAR = load_wine(return_X_y=True)
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 3, 300)
COUNTS = RANDOM.poisson(RANDOM.uniform(0.2, 2, (3, 8))[LABELS])
WEIGHTS = RANDOM.uniform(0.5, 2, 300)


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (NaiveBayes(variance_prior=0), sk_naive.GaussianNB(var_smoothing=0)),
        (NaiveBayes("categorical", alpha=0.5), sk_naive.CategoricalNB(alpha=0.5)),
        (NaiveBayes("multinomial", alpha=0.3), sk_naive.MultinomialNB(alpha=0.3)),
        (NaiveBayes("bernoulli"), sk_naive.BernoulliNB()),
    ],
)
def test_naive_bayes(ours, theirs, form):
    counts = np.minimum(
        COUNTS, 3
    )  # CategoricalNB counts levels that never occur; so have them all.
    counts[:4] = np.arange(4)[:, None]
    ours.fit(form(counts), LABELS, WEIGHTS)
    theirs.fit(counts, LABELS, WEIGHTS)
    close(ours.predict_joint_log_proba(form(counts)), theirs.predict_joint_log_proba(counts))
    close(summed_evidence(ours, form(counts)), theirs.predict_joint_log_proba(counts))


def test_complement_without_the_prior_that_scikit_learn_leaves_out():
    ours = NaiveBayes("complement", priors="uniform").fit(COUNTS, LABELS)
    close(
        ours.predict_proba(COUNTS),
        sk_naive.ComplementNB().fit(COUNTS, LABELS).predict_proba(COUNTS),
    )


def test_text():
    vocabulary = np.array(["tax", "goal", "Vote", "chip", "café", "film", "x", "42"])
    texts = [", ".join(np.repeat(vocabulary, row)) for row in COUNTS]
    counts = CountVectorizer(token_pattern=r"\w+").fit_transform(texts)
    theirs = sk_naive.MultinomialNB().fit(counts, LABELS, WEIGHTS)
    ours = NaiveBayes().fit(texts, LABELS, WEIGHTS)
    close(ours.predict_joint_log_proba(texts), theirs.predict_joint_log_proba(counts))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_poisson(form):
    model = NaiveBayes("poisson", alpha=0, priors="uniform").fit(form(COUNTS), LABELS)
    expected = [
        stats.poisson(COUNTS[k == LABELS].mean(axis=0)).logpmf(COUNTS).sum(axis=1) for k in range(3)
    ]
    close(model.predict_joint_log_proba(form(COUNTS)), np.transpose(expected) - np.log(3))


@pytest.mark.parametrize("n_rows", [200, 20_000])
def test_kernel_density_is_within_its_bound(n_rows):
    x = np.concatenate([RANDOM.normal(0, 1, n_rows // 2), RANDOM.normal(4, 0.7, n_rows // 2)])
    model = NaiveBayes("kde").fit(x[:, None], ["a"] * n_rows)
    first, third = np.quantile(x, [0.25, 0.75], method="inverted_cdf")
    bandwidth = 0.9 * min(x.std(), (third - first) / 1.34) / n_rows**0.2
    places = np.linspace(-2, 5, 200)
    expected = stats.gaussian_kde(x, bandwidth / x.std(ddof=1)).logpdf(places)
    assert np.abs(model.predict_joint_log_proba(places[:, None])[:, 0] - expected).max() < 0.01


def test_wide_kernel_grids_merge_exactly():
    x, y = RANDOM.lognormal(size=(12_000, 1)), RANDOM.integers(0, 2, 12_000)
    merged = NaiveBayes("kde").fit(x[:900], y[:900]).merge(NaiveBayes("kde").fit(x[900:], y[900:]))
    close(merged.predict_proba(x), NaiveBayes("kde").fit(x, y).predict_proba(x))


@pytest.mark.parametrize("classes", [2, 3])
def test_linear_discriminant(classes):
    X, y = WINE[classes > CULTIVAR], CULTIVAR[classes > CULTIVAR]
    ours = LinearDiscriminant(shrinkage=0).fit(X, y)
    theirs = sk_discriminant.LinearDiscriminantAnalysis(solver="eigen").fit(X, y)
    close(ours.coef_, theirs.coef_, 1e-7)
    close(ours.intercept_, theirs.intercept_, 1e-7)
    close(ours.predict_proba(X), theirs.predict_proba(X), 1e-7)
    axes = theirs.transform(X)
    close(np.abs(ours.transform(X)), np.abs(axes - axes.mean(axis=0)), 1e-7)


@pytest.mark.parametrize("model", [LinearDiscriminant, QuadraticDiscriminant])
def test_blanks_are_marginalised_exactly(model):
    fitted = model(shrinkage=0).fit(WINE, CULTIVAR)
    covariances = [np.cov(WINE[k == CULTIVAR].T, ddof=0) for k in range(3)]
    if model is LinearDiscriminant:
        covariances = [np.average(covariances, axis=0, weights=fitted.class_prior_)] * 3
    rows = np.where(
        RANDOM.random((40, 13)) < np.linspace(0, 0.7, 40)[:, None], np.nan, WINE[::4][:40]
    )
    expected = [
        [
            stats.multivariate_normal(
                WINE[k == CULTIVAR].mean(axis=0)[known], covariances[k][known][:, known]
            ).logpdf(row[known])
            for k in range(3)
        ]
        for row, known in zip(rows, ~np.isnan(rows), strict=True)
    ] + np.log(fitted.class_prior_)
    close(fitted.predict_joint_log_proba(rows), expected, 1e-7)
    close(fitted.predict_proba(rows), special.softmax(expected, axis=1), 1e-7)


@pytest.mark.parametrize("model", [LinearDiscriminant, QuadraticDiscriminant])
def test_correlations_are_learned_from_rows_with_blanks(model):
    y = RANDOM.integers(0, 2, 6000)
    X = RANDOM.multivariate_normal([0, 0, 0], np.full((3, 3), 0.7) + 0.3 * np.eye(3), 6000)
    X[:, 0] += y
    holed = X.copy()
    holed[np.arange(6000), np.arange(6000) % 3] = np.nan  # No row is complete.
    gap = model().fit(holed, y).predict_proba(X) - model().fit(X, y).predict_proba(X)
    assert np.abs(gap).mean() < 0.03


def test_automatic_shrinkage_is_the_oracle_approximating_rule():
    residuals = WINE - np.array([WINE[k == CULTIVAR].mean(axis=0) for k in range(3)])[CULTIVAR]
    amount = oas(residuals / residuals.std(axis=0))[1]
    expected = LinearDiscriminant(shrinkage=amount).fit(WINE, CULTIVAR)
    close(LinearDiscriminant().fit(WINE, CULTIVAR).coef_, expected.coef_)


def test_joint_table_sums_blanks_out():
    X = np.minimum(COUNTS[:, :3], 2)
    asked = X.astype(float)
    asked[:, 1] = np.nan
    close(
        JointBayes().fit(X, LABELS).predict_proba(asked),
        JointBayes().fit(X[:, ::2], LABELS).predict_proba(X[:, ::2]),
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (NaiveBayes(variance_prior=0), sk_naive.GaussianNB(var_smoothing=0)),
        (NaiveBayes("categorical"), sk_naive.CategoricalNB()),
        (NaiveBayes("multinomial"), sk_naive.MultinomialNB()),
        (
            LinearDiscriminant(shrinkage=0),
            sk_discriminant.LinearDiscriminantAnalysis(solver="lsqr"),
        ),
    ],
)
def test_rows_enough_for_threads_and_compiled_kernels(ours, theirs):
    y = RANDOM.integers(0, 3, 60_000)
    X = RANDOM.binomial(3, RANDOM.uniform(0.3, 0.7, (3, 12))[y])
    close(ours.fit(X, y).predict_proba(X), theirs.fit(X, y).predict_proba(X))
