"""Turns a design for one antenna into one for several, whose samples take turns.

A network whose every delay is N times as long treats each Nth sample as a stream of its own. So
the back ends need no notion of a channel, and a feedback loop gets N steps in which to close.
"""

from dataclasses import replace

from dpdforge.hls.netlist import STEP, Add, Constant, Delay, Netlist, Range
from dpdforge.hls.plan import StreamPlan


def streams_per_lane(plan: StreamPlan) -> int:
    """A block holds every channel. With no blocks, the channels are divided among the lanes."""
    return plan.channels if plan.block else plan.channels // plan.lanes


def interleaved_plan(plan: StreamPlan) -> StreamPlan:
    n = streams_per_lane(plan)
    lengths = (n * length for length in (plan.warmup, plan.history, plan.lookahead))
    return StreamPlan(plan.lanes, plan.samples_per_beat, plan.block and n * plan.block, *lengths)


def interleaved_netlist(netlist: Netlist, streams: int) -> Netlist:
    if streams == 1:
        return netlist
    values = list(netlist.values)

    def stretch(index: int) -> None:
        value = values[index]
        span = Range(*(streams * end for end in value.range))
        op = Constant(span.low) if isinstance(value.op, Constant) else value.op
        values[index] = replace(value, op=op, range=span)

    stretch(STEP.value)
    for index, value in enumerate(netlist.values):
        if isinstance(op := value.op, Delay):
            values[index] = replace(value, op=Delay(op.x, streams * op.steps))
        elif isinstance(op, Add) and op.a == STEP:
            stretch(index)
            stretch(op.b.value)
    lookahead, history = streams * netlist.lookahead, streams * netlist.history
    return Netlist(tuple(values), netlist.tables, netlist.output, lookahead, history, (), streams)
