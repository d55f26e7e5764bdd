"""Reloads a design's coefficients while it streams, and checks every block's bank."""

from collections.abc import Sequence

import numpy as np

from dpdforge.hls.coefficients import trained
from dpdforge.hls.control.registers import register_map
from dpdforge.hls.corners import other_bank
from dpdforge.hls.design import Design
from dpdforge.hls.golden import Words, golden
from dpdforge.hls.interpreter import Bank
from dpdforge.sim.bus import Access
from dpdforge.sim.comparison import fault_in
from dpdforge.sim.rtl import Played, Run

_CLOCKS_PER_WRITE = 12  # With stalls.


def loading(design: Design, bank: Bank) -> list[Access]:
    """Return the steps that stage `bank` and commit it. The last one reads where it applied."""
    at = register_map(design).addresses
    return [
        *(Access("write", at["staged"] + 4 * n, word) for n, word in enumerate(bank.tolist())),
        Access("write", at["commit"], 1),
        Access("poll", at["busy"], 0),
        Access("read", at["commit_beat"]),
    ]


def across_commits(
    design: Design, words: Words, banks: Sequence[Bank], commit_beats: Sequence[int]
) -> Words:
    """Return the output if each block is, whole, what one bank alone would have given."""
    plan, n = design.plan, np.arange(len(words))
    assert plan.block
    start = np.maximum(n // plan.channels // plan.block * plan.block - plan.lead, 0)
    first_beat = (start * plan.channels + n % plan.channels) // plan.samples_per_beat
    outputs = np.stack([golden(design.netlist, plan, words, (bank, bank)) for bank in banks])
    chosen: Words = outputs[np.searchsorted(commit_beats, first_beat, "right"), n]
    return chosen


class LiveCommits:
    """Two commits under stalls. The second bank overwrites the first as soon as that is allowed."""

    def __init__(self, design: Design, words: Words, latency_cycles: int) -> None:
        self._design, netlist = design, design.netlist
        self._banks = [trained(netlist), other_bank(netlist, 0), other_bank(netlist, 1)]
        script = [step for bank in self._banks[1:] for step in loading(design, bank)]
        beats = _CLOCKS_PER_WRITE * len(script) * 2 // 3 + 6 * latency_cycles
        stream = np.resize(words, (beats * design.plan.samples_per_beat, 2))
        self.run = Run("across live commits", [stream], stall=0.2, script=script)

    def fault(self, played: Played) -> str | None:
        run, (words,) = self.run, self.run.streams
        if played.fault or any(answer.response for answer in played.answers):
            return f"{run.name}: {played.fault or 'the bus refused an access'}"
        steps = zip(run.script, played.answers, strict=True)
        beats = [answer.value for step, answer in steps if step.kind == "read"]
        if not 0 < beats[0] < beats[1] < len(played.arrivals):
            return f"{run.name}: they applied at beats {beats}, outside the stream"
        wanted = across_commits(self._design, words, self._banks, beats)
        return fault_in(self._design, run, played, [wanted])
