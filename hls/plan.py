"""The stream plan: how one stream is cut into blocks and dealt to lanes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StreamPlan:
    """Block `k` goes to lane `k mod lanes`.

    It yields output samples `k * block` up to `(k + 1) * block`, from a window that starts `lead`
    samples earlier and ends `lookahead` later. With no `block`, the stream is taken in order,
    with `lookahead` more steps after its end, and each lane has its own place in every beat.

    With several `channels` all of that holds for each, and their samples take turns at the port.
    """

    lanes: int
    samples_per_beat: int
    block: int | None  # Those of all channels together are a whole number of beats.
    warmup: int
    history: int
    lookahead: int
    channels: int = 1

    @property
    def lead(self) -> int:
        return self.warmup + self.history

    @property
    def steps(self) -> int:
        """The steps that a lane spends on one block."""
        assert self.block is not None
        return self.lead + self.block + self.lookahead
