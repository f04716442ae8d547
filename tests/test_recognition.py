from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import average_precision_score, roc_curve, top_k_accuracy_score
from sklearn.pipeline import make_pipeline

from fastgait.evaluation import metrics
from fastgait.matchers import strips
from fastgait.matchers.algebra import class_means, contrasts, from_contrasts
from fastgait.matchers.direct import Direct
from fastgait.matchers.gabor import CommonVectors
from fastgait.matchers.locality import Locality
from fastgait.matchers.masks import PairMasked
from fastgait.matchers.matcher import Training
from fastgait.matchers.subspace import Subspace, default_dimension, principal_axes
from fastgait.methods import flow
from fastgait.recognition.recogniser import Recogniser
from fastgait.recognition.samples import Samples


def flat_rows(kind):
    """For matchers of plain images: the last two axes become one."""

    class Flat(kind):
        def fit(self, training):
            return super().fit(
                Training(training.templates.reshape(*training.templates.shape[:2], -1), training.people)
            )

        def embed(self, templates):
            return super().embed(templates.reshape(*templates.shape[:2], -1))

    return Flat


MATCHERS = {
    "direct": Direct,
    "lda": Subspace,
    "masked": PairMasked,
    "by angle": partial(Subspace, by_angle=True),
    "common vectors": flat_rows(CommonVectors),
    "locality": flat_rows(Locality),
    "strips": strips.Strips,
}


def people(count, walks, shape=(300,), seed=0):
    """Gallery templates, their labels, and one probe a person."""
    random = np.random.default_rng(seed)
    centres = random.normal(120, 25, (count, *shape))
    labels = np.repeat(np.arange(count), walks)
    gallery, probes = (
        np.clip(c + random.normal(0, 8, c.shape), 0, 255).astype(np.uint8) for c in (centres[labels], centres)
    )
    return gallery, labels, probes


def distances(matcher, gallery, probes):
    return matcher.compare(matcher.embed(probes), matcher.embed(gallery))


def test_subspace_matches_scikit_learn():
    gallery, labels, probes = people(20, 5)
    peer = make_pipeline(PCA(36, svd_solver="full"), LinearDiscriminantAnalysis()).fit(gallery, labels)
    expected = cdist(peer.transform(probes), peer.transform(gallery))
    found = distances(Subspace().fit(Training(gallery, labels)), gallery, probes)
    np.testing.assert_allclose(found / found.mean(), expected / expected.mean(), atol=2e-3)
    assert default_dimension(496, 124) == 140


def test_one_walk_a_person_is_plain_matching_in_the_gallerys_span():
    gallery, labels, probes = people(10, 1)
    peer = PCA(9).fit(gallery)
    found, expected = (
        distances(Subspace().fit(Training(gallery, labels)), gallery, probes),
        cdist(peer.transform(probes), peer.transform(gallery)),
    )
    np.testing.assert_allclose(found / found.mean(), expected / expected.mean(), atol=2e-3)


def test_narrowing_equals_fitting_afresh():
    gallery, labels, probes = people(20, 5)
    narrowed, fresh = Subspace(60).fit(Training(gallery, labels)), Subspace(30).fit(Training(gallery, labels))
    narrowed.narrow(30)
    np.testing.assert_allclose(
        distances(narrowed, gallery, probes), distances(fresh, gallery, probes), rtol=1e-2
    )


def test_large_galleries_get_the_same_axes():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(1600, 200)) / np.arange(1, 201)).astype(np.float32)
    rows -= rows.mean(axis=0)
    assert (
        np.abs(np.diag(PCA(10, svd_solver="full").fit(rows).components_ @ principal_axes(rows, 10)[0])).min()
        > 0.999
    )


def test_direct_matching_is_the_city_block_distance():
    gallery, labels, probes = people(9, 2, (30, 40))
    expected = cdist(probes.reshape(9, -1), gallery.reshape(18, -1), "cityblock")
    np.testing.assert_array_equal(
        distances(MATCHERS["direct"]().fit(Training(gallery, labels)), gallery, probes), expected
    )


def test_pair_masks_ignore_what_is_still_in_either_template():
    gallery, labels, probes = people(6, 3, (20, 20))
    gallery[:, :5] = 255
    matcher, changed = MATCHERS["masked"]().fit(Training(gallery, labels)), probes.copy()
    changed[:, :5] = 90
    np.testing.assert_array_equal(distances(matcher, gallery, changed), distances(matcher, gallery, probes))


@pytest.mark.parametrize("name", MATCHERS)
@pytest.mark.parametrize(("count", "walks"), [(1, 1), (1, 3), (2, 1), (3, 2), (12, 1), (12, 4)])
def test_every_matcher_works_on_any_gallery_and_scores_probes_independently(name, count, walks):
    gallery, labels, probes = people(count, walks, (32, 4, 6))
    matcher = MATCHERS[name]().fit(Training(gallery, labels))
    together = distances(matcher, gallery, probes)
    assert (labels[together.argmin(axis=1)] == np.arange(count)).all()
    np.testing.assert_allclose(
        distances(matcher, gallery, probes[-1:])[0], together[-1], rtol=1e-2, atol=1e-3 * together.max()
    )


@pytest.mark.parametrize("name", MATCHERS)
def test_identical_templates_break_no_matcher(name):
    gallery = np.full((4, 32, 4, 6), 100, np.uint8)
    assert np.isfinite(
        distances(MATCHERS[name]().fit(Training(gallery, np.array([0, 0, 1, 1]))), gallery, gallery)
    ).all()


def test_a_spoiled_torso_cannot_veto_and_people_left_out_of_the_fit_are_matched(monkeypatch):
    monkeypatch.setattr(strips, "MOST_PEOPLE", 30)
    gallery, labels, probes = people(60, 2, (32, 4, 6))
    probes[:, 6:20] = np.roll(probes[:, 6:20], 1, axis=0)
    assert (
        labels[distances(strips.Strips().fit(Training(gallery, labels)), gallery, probes).argmin(axis=1)]
        == np.arange(60)
    ).all()


def test_fusion_follows_the_papers_equation():
    method = replace(flow.METHOD, parts=tuple(replace(part, matcher=Direct()) for part in flow.METHOD.parts))
    galleries, walks, normalised = {}, {}, []
    for seed, part in enumerate(method.parts):
        gallery, labels, probes = people(6, 3, seed=seed)
        galleries[part.template.name], walks[part.template.name] = gallery, probes
        between = cdist(gallery, gallery, "cityblock")[labels[:, None] != labels].mean()
        normalised.append(cdist(probes, gallery, "cityblock") / between)
    enrolled = Samples.of(galleries, labels)
    fused = Recogniser(method, "nearest", 0.3).fit(enrolled).enrol(enrolled).compare(Samples.of(walks))
    np.testing.assert_allclose(
        fused * (0.3 + 3 * 0.7), 0.3 * normalised[0] + 0.7 * sum(normalised[1:]), rtol=1e-5
    )


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_class_means(names):
    labels = np.unique(names, return_inverse=True)[1]
    rows = np.random.default_rng(0).random((len(labels), 3))
    np.testing.assert_allclose(
        class_means(rows, labels), [rows[labels == k].mean(axis=0) for k in range(labels.max() + 1)]
    )


def ranking(distances, relevant):
    return metrics.ranking(np.where(relevant, distances, np.inf), np.where(relevant, np.inf, distances))


@given(st.integers(0, 999), st.sampled_from([1, 9]))
def test_metrics_match_scikit_learn(seed, decimals):
    random = np.random.default_rng(seed)
    truth, owners = random.integers(0, 8, 60), np.repeat(np.arange(8), 3)[1:]
    same = truth[:, None] == owners
    found = (random.random(same.shape) - 0.4 * same).round(decimals)
    expected = [average_precision_score(row, -scores) for row, scores in zip(same, found, strict=True)]
    np.testing.assert_allclose(ranking(found, same).precision, expected)

    genuine, impostors = found[same], np.sort(found[~same])
    curve = metrics.roc(
        genuine, np.searchsorted(impostors, genuine, side="right"), impostors.size, genuine.size
    )
    false, true, _ = roc_curve(same.ravel(), -found.ravel(), drop_intermediate=False)
    assert curve.true_accepts_at(0.01) == pytest.approx(true[false <= 0.01].max())
    assert (genuine <= curve.threshold_at(0.1)).mean() == curve.true_accepts_at(0.1)
    assert curve.equal_error_rate == pytest.approx(np.maximum(false, 1 - true).min())

    untied = random.random((60, 8))
    assert (ranking(untied, truth[:, None] == np.arange(8)).rank <= 3).mean() == pytest.approx(
        top_k_accuracy_score(truth, -untied, k=3, labels=range(8))
    )


def test_a_tie_is_not_a_hit():
    assert ranking(np.ones((1, 3)), np.array([[True, False, False]])).rank == 3


def test_intervals_and_tests_treat_a_subject_as_one_observation():
    hits = (np.arange(100) < 70).astype(float)
    low, high = metrics.interval(hits, np.arange(100))
    assert (low, high) == pytest.approx((0.61, 0.79), abs=0.015)
    assert metrics.interval(hits.repeat(5), np.arange(100).repeat(5)) == pytest.approx((low, high))
    assert metrics.paired_p_value(np.ones(30), np.arange(6).repeat(5)) == pytest.approx(2 / 2**6, abs=0.006)
    assert metrics.paired_p_value(np.zeros(30), np.arange(30)) == 1


@pytest.mark.parametrize("labels", [[0], [0, 1, 2], [2, 0, 1, 0, 2, 2, 0, 3, 2]])
def test_rows_come_back_from_their_means_and_contrasts(labels):
    labels, rows = np.array(labels), np.random.default_rng(0).normal(size=(len(labels), 5))
    means, gaps = class_means(rows, labels), contrasts(rows, labels)
    np.testing.assert_allclose(from_contrasts(means, gaps, labels), rows)
