import numpy as np
import pytest
from scipy import stats

from anps.reports import statistics
from anps.reports.digest import digest


def arrays(*tasks):
    return [np.array(task, float) for task in tasks]


def test_a_ratio_is_of_the_means_or_of_their_middle_halves():
    ours, theirs = arrays([2, 4], [6, 28]), arrays([1, 2], [3, 4])
    assert statistics.ratio(ours, theirs).value == 4
    assert statistics.ratio(ours, theirs, interquartile=True).value == 2


def test_a_ratios_interval_allows_for_the_baselines_luck():
    # The baseline's resampled mean is 1, 2 or 3, and each has a chance of a quarter or more.
    assert statistics.ratio(arrays([6, 6]), arrays([1, 3])) == (3, 2, 6)


def test_the_interquartile_mean_ignores_the_extremes():
    assert statistics.interquartile_mean(arrays([-99, 0, 1, 2], [3, 4, 5, 999])).value == 2.5


def test_the_bootstrap_keeps_tasks_apart():
    assert statistics.interquartile_mean(arrays([0] * 4, [10] * 4)) == (5, 5, 5)
    assert statistics.interquartile_mean(arrays([1], [3])) == (2, None, None)


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    random = np.random.default_rng(0)
    estimates = [statistics.interquartile_mean(random.normal(size=(3, 15))) for _ in range(200)]
    assert 0.89 <= np.mean([each.low < 0 < each.high for each in estimates]) <= 0.99


def test_the_probability_of_improvement_counts_pairs():
    ours, theirs = arrays([1, 3], [5, 5, 5]), arrays([0, 1, 2], [6, 7])
    assert statistics.probability_of_improvement(ours, theirs).value == pytest.approx(4.5 / 6 / 2)


@pytest.mark.parametrize(("seeds", "gap"), [(3, 9), (4, 9), (6, 1), (8, 0)])
def test_on_one_task_the_p_value_is_mann_and_whitneys(seeds, gap):
    ours, theirs = np.random.default_rng(seeds).normal(size=(2, seeds))
    exact = stats.mannwhitneyu(ours + gap, theirs, method="exact").pvalue
    assert statistics.p_value([ours + gap], [theirs]) == pytest.approx(exact, rel=0.1, abs=0.005)


@pytest.mark.parametrize("offset", [0, 600, 5000])
def test_relative_scores_do_not_depend_on_the_returns_sign(offset):
    scores = np.array([-1200.0, -200, -100]) + offset
    relative = statistics.relative_scores(scores, offset - 200, offset - 1200, span=1100)
    assert relative == pytest.approx([0, 1, 1.1])


def test_relative_scores_stay_bounded_when_the_baseline_learns_nothing():
    assert statistics.relative_scores(np.array([0.0, 50]), 0, 0, span=50).tolist() == [1, 11]
    assert statistics.relative_scores(np.array([7.0]), 7, 7, span=0).tolist() == [1]


def test_a_digest_is_the_same_from_any_blocks():
    nan = np.nan
    table = {
        "steps": np.arange(1, 7) * 100,
        "eval_return": np.array([1, 9, nan, 2, 12, 10]),
        "behaviour_return": np.array([nan, nan, nan, 4, 5, 6]),
        "commit": np.array([0, 0, 1, 0, 0, 1.0]),
        "commit_kl": np.array([nan, nan, 0.1, nan, nan, 0.3]),
    }
    for size in (1, 4, 6):
        blocks = [{name: x[i : i + size] for name, x in table.items()} for i in range(0, 6, size)]
        run = digest(blocks, "env", "arm", {"steps": 550})
        assert (run.finished, run.first_return, run.final_return) == (True, 4, 10)
        assert (run.worst_drop, run.lifespan, run.update_size) == pytest.approx((7, 3, 0.2))
        assert run.curves["behaviour_return"].steps.tolist() == [400, 500, 600]
