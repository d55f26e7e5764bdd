"""The search's choices, against made-up designs that cost nothing to measure."""

from dataclasses import fields

from hypothesis import given
from hypothesis import strategies as st

from dpdforge.exploring import search as searching
from dpdforge.exploring.findings import cheapest
from dpdforge.exploring.search import front, search
from dpdforge.exploring.space import ACLR_LOSSES_DB, SIZES, Candidate, Network, network_at
from dpdforge.exploring.work import Point
from dpdforge.hls.parts import Resources
from dpdforge.model.metrics import Scores


def point(share, aclr_dbc, test_dbc=0.0):
    validation, test = (Scores(*[each] * len(fields(Scores))) for each in (aclr_dbc, test_dbc))
    return Point(share, Resources(), 1, 1.0, validation, test, test)


def measure(candidates, test_sign=1):
    def one(network, loss):
        if network.architecture is None:
            return point(0.5, -90 + loss)
        if network.architecture.name == "gru":
            return "refused"
        taps = network.architecture.options["taps"]
        return point(taps / 100 / loss**0.2, -40 - taps + loss, test_sign * taps)

    return [one(each.network, each.aclr_loss_db) for each in candidates]


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(-6, 0)), max_size=12))
def test_the_front_is_every_pair_that_no_other_beats(pairs):
    outcomes = {"refused": "why"} | {n: point(*pair) for n, pair in enumerate(pairs)}
    unbeaten = {
        a for a in pairs if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in pairs)
    }
    assert [pairs[n] for n in front(outcomes)] == sorted(unbeaten)


def test_the_cheapest_meets_the_aclr_in_validation_and_fits():
    outcomes = {"a": point(0.1, -50, -70), "b": point(0.2, -60), "c": point(0.3, -61)}
    outcomes["too large"] = point(1.1, -70)
    assert [cheapest(outcomes, dbc) for dbc in (-50, -55, -61, -62)] == ["a", "b", "c", None]


def test_a_longer_search_retraces_a_shorter_one_and_test_scores_steer_nothing():
    short = search(measure, ["mp", "gru"], [], 14, 4, seed=1)
    longer = search(lambda each: measure(each, -1), ["mp", "gru"], [], 20, 4, seed=1)
    assert (len(short), len(longer)) == (14, 20)
    assert list(longer)[:14] == list(short)
    assert list(search(measure, ["mp", "gru"], [], 14, 4, seed=2)) != list(short)


def test_each_architecture_is_first_tried_unpruned_at_two_sizes():
    names = [each.network.name for each in search(measure, ["mp", "gru"], [], 4, 4, seed=0)]
    assert names == ["mp_t3_o4", "gru_h6", "mp_t9_o6", "gru_h16"]


def test_only_networks_on_the_front_are_sure_of_more_budgets():
    good, bad = Network("good"), Network("bad")

    def with_a_bad_start(candidates):
        return [
            point(0.9, -10) if each.network == bad else measure([each])[0] for each in candidates
        ]

    outcomes = search(with_a_bad_start, ["gru"], [good, bad], 8, 4, seed=0)
    assert {each.aclr_loss_db for each in outcomes if each.network == good} == {*ACLR_LOSSES_DB}
    assert [each for each in outcomes if each.network == bad] == [Candidate(bad, 1)]


def test_a_small_space_is_tried_whole_and_once(monkeypatch):
    monkeypatch.setattr(searching, "_PATIENCE", 1)
    monkeypatch.setattr(searching, "_GIVE_UP", 200)
    asked = []
    search(lambda each: asked.extend(each) or measure(each), ["mp"], [], 100, 8, seed=0)
    assert len(asked) == len(set(asked)) == len(SIZES) * len(ACLR_LOSSES_DB)


def test_only_what_can_be_pruned_is():
    assert network_at("gmp", 2, 3) == network_at("gmp", 2, 0)
    pruned = network_at("gru", 2, 2)
    assert (pruned.name, pruned.sparsity.weights) == ("gru_h8_w96", 3 * 8 * 8 // 2)
