"""Tests on a formula's residuals: how their variance changes, and whether any signal is left."""

import math

import numpy as np

from gsgp_export.engine.small.fitting import timings
from gsgp_export.engine.small.fitting.linearisation import Linearisation
from gsgp_export.engine.small.fitting.sample import Sample, residuals_of
from gsgp_export.engine.small.form.algebra import Form, values_of
from gsgp_export.engine.small.laws.library import TermLibrary
from gsgp_export.support.arrays import Floats

# The variances tried are 1 + share * (output / typical output) ** 2.
_SHARES = np.array([0, 0.03, 0.3, 3, 30])
# Unequal variances must raise twice the log-likelihood by this much, which chance hardly ever does.
_LIKELIHOOD_RATIO = 20
# With this ratio of the largest target to the median, noise cannot be of one size on all rows.
_MANY_DECADES = 1e6
# Residuals are clipped at this many standard deviations, or some spiky term would explain one.
_CLIP = 3
# How many sites are tested, which bounds the cost. The outermost sum is among them.
_SITES = 8
# The best of m useless terms gains about 2*log(m) times 1/n. It rarely passes that by this margin.
_CHANCE_MARGIN = 10
# Each input's range is cut into this many bins of equal count.
_BINS = 6
# Ranks scaled to an interval of length 1 have a variance of 1/12.
_RANK_PRECISION = 12


def reweighted(sample: Sample, form: Form) -> Sample:
    """The sample with inverse-variance weights, if the errors grow with the form's outputs.

    The model of the variance is chosen from `_SHARES` by its Gaussian likelihood.
    """
    outputs, squares = values_of(form, sample.inputs), residuals_of(form, sample) ** 2
    variances = 1 + _SHARES[:, None] * (outputs / (np.median(np.abs(outputs)) or 1.0)) ** 2
    deviances = np.log((squares / variances).mean(axis=1)) + np.log(variances).mean(axis=1)
    deviances[0] -= _LIKELIHOOD_RATIO / sample.n_groups
    choice = int(np.argmin(np.nan_to_num(deviances, nan=np.inf)))
    return (
        sample.with_sqrt_weights(sample.sqrt_weights / np.sqrt(variances[choice]))
        if choice
        else sample
    )


def with_relative_errors(sample: Sample) -> Sample:
    """The sample weighted so that small targets count too."""
    sizes = np.abs(sample.target)
    sizes += np.median(sizes) or sizes.max()
    return sample.with_sqrt_weights(sample.sqrt_weights / sizes)


def spans_many_decades(sample: Sample) -> bool:
    """Whether a sum of squares would see only the few largest targets."""
    sizes = np.abs(sample.target)
    return bool(sizes.max() > _MANY_DECADES * np.median(sizes) > 0)


def leaves_only_noise(form: Form, sample: Sample, library: TermLibrary) -> bool:
    """Whether no term of the library, at any site, explains more than chance would."""
    linearised = Linearisation(form, sample)
    if not linearised.sites or _signs_follow_an_input(
        linearised.residuals, sample, library.features
    ):
        return False
    limit = _CLIP * math.sqrt(linearised.loss / len(sample))
    linearised.residuals = np.clip(linearised.residuals, -limit, limit)
    responses = np.array([site.response for site in linearised.sites[-_SITES:]])
    gains, _ = linearised.gains(responses, library.everything.columns)
    return bool(gains.max() * sample.n_groups < 2 * math.log(gains.size) + _CHANCE_MARGIN)


def _signs_follow_an_input(residuals: Floats, sample: Sample, features: list[int]) -> bool:
    """A chi-squared test of the residuals' signs over each input's bins.

    It sees the misfit of many small rows, which a few huge ones hide from any sum of squares.
    """
    width = len(sample) // _BINS
    order = np.argsort(sample.inputs[features], axis=1)[:, : _BINS * width]
    signs = np.sign(residuals) - np.sign(residuals).mean()
    sums = signs[order].reshape(len(order), _BINS, width).sum(axis=2)
    # Rows of one group share their sign, so they count once.
    statistic = (sums**2).sum(axis=1).max() / max(width, 1) * sample.n_groups / len(sample)
    return bool(statistic > 2 * (_BINS + math.log(len(order))) + _CHANCE_MARGIN)


def relevant_features(sample: Sample, residuals: Floats) -> list[int]:
    """The inputs along which the residuals, or their sizes, change more than chance allows.

    This is a Kruskal-Wallis test over each input's bins. Its statistic is about chi-squared, and
    the threshold grows with the number of inputs tested. The strongest input comes first.
    """
    width = len(sample) // _BINS
    order = np.argsort(sample.inputs[sample.varying], axis=1)[:, : _BINS * width]
    statistic = np.zeros(len(order))
    for signal in (residuals, np.abs(residuals)):
        ranks = np.argsort(np.argsort(signal)) / len(signal) - 0.5
        means = ranks[order].reshape(len(order), _BINS, width).mean(axis=2)
        statistic = np.maximum(statistic, _RANK_PRECISION * width * (means**2).sum(axis=1))
    sample.counter.charge(timings.SCREEN_FEATURES, order.size)
    chance = 2 * (_BINS + np.log(len(order)))
    return [int(sample.varying[k]) for k in np.argsort(-statistic) if statistic[k] > chance]
