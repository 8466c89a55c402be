"""The promises, under every fault at once. `make simulate` runs many seeds, and the bugs planted to test the test."""

import os

import pytest
from msgspec.structs import replace

from sluice.pipeline import gates, index, overflow, permissions
from sluice.pipeline.job import Job
from tests.support.chaos import MISHAPS
from tests.support.memory import Memory
from tests.support.simulation import Simulation

SEEDS = range(int(os.environ.get("TEST_SEEDS", "2")))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_index_converges_nothing_returns_and_nobody_sees_what_they_may_not(cluster, memory, seed, monkeypatch):
    memory.page_size = 3
    if seed % 2:  # As if the source had very many scopes.
        monkeypatch.setattr(overflow, "MAX_GATHERED", 0)
    simulation = Simulation(cluster, memory, seed)
    simulation.play()
    assert set(simulation.chaos.happened) == MISHAPS


def old_permissions_win(patch):
    def gated(config, body, own=None, stamp=0):
        return gates.gated(config, body, own, 2**62)

    patch(index, "gated", gated)
    patch(permissions, "gated", gated)


def a_failed_listing_sweeps(patch):
    patch(Job, "unproven_scopes", set())


def a_new_text_keeps_the_old_gates(patch):
    revised = index._revised
    patch(
        index,
        "_revised",
        lambda job, c, stamp, old: revised(job, replace(c, access=None) if old and c.document else c, stamp, old),
    )


@pytest.mark.skipif(not os.environ.get("TEST_PLANTED_BUGS"), reason="it takes minutes: run `make simulate`")
@pytest.mark.parametrize("plant", [old_permissions_win, a_failed_listing_sweeps, a_new_text_keeps_the_old_gates])
def test_it_catches_a_planted_bug(cluster, monkeypatch, plant):
    plant(monkeypatch.setattr)

    def play(seeds):
        for seed in seeds:
            cluster.request("DELETE", f"{cluster.prefix}*")
            memory = Memory.install(monkeypatch)
            memory.page_size = 3
            print("seed", seed)
            Simulation(cluster, memory, seed).play()

    with pytest.raises(AssertionError):
        play(range(40))
