"""Builds an integer graph, working out each value's exact range as it goes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from dpdforge.hls.affine import Affine
from dpdforge.hls.netlist import (
    BANK,
    OUTSIDE,
    PORT_VALUES,
    PORTS,
    STEP,
    WORD,
    Add,
    Clamp,
    Coefficient,
    Constant,
    Delay,
    Lookup,
    Low,
    Mirror,
    Multiply,
    Netlist,
    Op,
    Probe,
    Range,
    Select,
    Table,
    Term,
    Value,
    Wire,
    terms,
)
from dpdforge.model.errors import TargetError

# A DSP48E1's operands. A DSP48E2 takes two bits more, but these fit either.
WIDE_OPERAND_BITS, NARROW_OPERAND_BITS = 25, 18
MOST_BITS = 62  # The interpreter works in int64.


def _hull(*ranges: Range) -> Range:
    return Range(min(r.low for r in ranges), max(r.high for r in ranges))


def _common(*ranges: Range) -> Range:
    return Range(max(r.low for r in ranges), min(r.high for r in ranges))


class NetlistBuilder:
    """Each method returns the term for its result, and adds no value that it can do without.

    New values join `layer` and take `name`, with a serial number where that is used twice.
    """

    def __init__(self) -> None:
        self.values = [*PORT_VALUES]
        self.layer = self.name = "layer"
        self._tables: list[Table] = []
        self._known: dict[Op, int] = {}
        self._forms: dict[int, Affine] = {}
        self._furthest = 1
        self._gone: dict[int, Term] = {0: OUTSIDE}
        self._bank: Term | None = None

    def range_of(self, term: Term) -> Range:
        return self.values[term.value].range.shifted(term.shift)

    def _append(self, op: Op, span: Range) -> Term:
        if span.signed_bits > MOST_BITS:
            raise TargetError(
                f"{self.name} needs {span.signed_bits} bits, and the limit is {MOST_BITS}: "
                "allow a larger error, or rescale the layer"
            )
        self.values.append(Value(op, span, self.name, self.layer))
        return Term(len(self.values) - 1)

    def _form(self, term: Term) -> Affine:
        return self._forms.get(term.value, Affine({term.value: 1})).shifted(term.shift)

    def _value(self, op: Op, span: Range, form: Affine | None = None) -> Term:
        if form:
            span = _common(span, form.bounds(self.values))
        if span.low == span.high:
            op, form = Constant(span.low), Affine({}, *span)
        if op not in self._known:
            self._known[op] = self._append(op, span).value
            if form:
                self._forms[self._known[op]] = form
        return Term(self._known[op])

    def constant(self, number: int) -> Term:
        return self._value(Constant(number), Range(number, number))

    def wire(self, x: Term) -> Term:
        return self._value(Wire(x), self.range_of(x), self._form(x)) if x.shift else x

    def shift(self, x: Term, by: int) -> Term:
        """Return `floor(x * 2**by)`."""
        span = self.range_of(x).shifted(by)
        if span.low == span.high:
            return self.constant(span.low)
        if x.shift < 0 < by:
            x = self.wire(x)
        return Term(x.value, x.shift + by)

    def add(self, a: Term, b: Term, subtract: bool = False) -> Term:
        first, second = self.range_of(a), self.range_of(b)
        if second == (0, 0):
            return a
        if first == (0, 0) and not subtract:
            return b
        # Low bits that are zero in both operands need no adder.
        common = max(0, min(a.shift, b.shift))
        a, b = self.shift(a, -common), self.shift(b, -common)
        first, second = self.range_of(a), self.range_of(b)
        if subtract:
            second = Range(-second.high, -second.low)
        span = Range(first.low + second.low, first.high + second.high)
        form = self._form(a).plus(self._form(b), -1 if subtract else 1)
        return self.shift(self._value(Add(a, b, subtract), span, form), common)

    def multiply(self, a: Term, b: Term, addend: Term | None = None) -> Term:
        """Return `a * b + addend`, from several multipliers if the operands are too wide."""
        a, b = sorted((a, b), key=lambda term: -self.range_of(term).signed_bits)
        first, second = self.range_of(a), self.range_of(b)
        if first.signed_bits > WIDE_OPERAND_BITS or second.signed_bits > NARROW_OPERAND_BITS:
            if second.signed_bits > NARROW_OPERAND_BITS:
                a, b = b, a
            cut = NARROW_OPERAND_BITS - 1
            upper = self.shift(self.multiply(self.shift(a, -cut), b), cut)
            return self.add(upper, self.multiply(self.low(a, cut), b, addend))
        corners = [x * y for x in first for y in second]
        least = 0 if a == b and first.low < 0 < first.high else min(corners)
        extra = Range(0, 0) if addend is None else self.range_of(addend)
        if least == max(corners):
            return (
                self.constant(least) if addend is None else self.add(addend, self.constant(least))
            )
        span = Range(least + extra.low, max(corners) + extra.high)
        if addend is not None:  # The result is linear in each factor, so extreme at its ends.
            for factor, ends in ((a, second), (b, first)):
                forms = (self._form(addend).plus(self._form(factor), end) for end in ends)
                span = _common(span, _hull(*(form.bounds(self.values) for form in forms)))
        return self._value(Multiply(a, b, None if extra == (0, 0) else addend), span)

    def within(self, x: Term, span: Range) -> Term:
        """Record that `x`, which nothing reads yet, has been shown to stay within `span`."""
        value, spare = self.values[x.value], (1 << max(-x.shift, 0)) - 1
        low, high = span.shifted(-x.shift)
        self.values[x.value] = replace(value, range=_common(value.range, Range(low, high + spare)))
        if not isinstance(value.op, Constant):
            self._forms.pop(x.value, None)
        return x

    def clamp(self, x: Term, low: int, high: int) -> Term:
        given = self.range_of(x)
        span = Range(*(min(max(end, low), high) for end in given))
        return x if span == given else self._value(Clamp(x, *span), span)

    def low(self, x: Term, bits: int) -> Term:
        given = self.range_of(x)
        if given.low >= 0 and given.high < 1 << bits:
            return x
        if given.low == given.high or x.shift >= bits:
            return self.constant(given.low % (1 << bits))
        return self._value(Low(x, bits), Range(0, (1 << bits) - 1))

    def mirror(self, test: Term, x: Term, mask: int) -> Term:
        """`mask` is -1, or a run of ones that covers every bit in which `x` can vary."""
        given, sign = self.range_of(x), self.range_of(test)
        if not sign.signed:
            return x
        flipped = Range(*sorted(end ^ mask for end in given))
        span = flipped if sign.high < 0 else _hull(given, flipped)
        if test.value == x.value and mask == -1:  # A magnitude.
            span = Range(0, span.high)
        return self._value(Mirror(Term(test.value), x, mask), span)

    def select(self, test: Term, a: Term, b: Term) -> Term:
        sign = self.range_of(test)
        if a == b or not sign.signed or sign.high < 0:
            return b if sign.high < 0 else a
        first, second = self.range_of(a), self.range_of(b)
        if test.value == a.value:
            first = Range(0, first.high)
        return self._value(Select(Term(test.value), a, b), _hull(first, second))

    def lookup(self, x: Term, table: Table) -> Term:
        low, high = self.range_of(x)
        assert 0 <= low <= high < len(table.entries), table.name
        if table not in self._tables:
            self._tables.append(table)
        reached = table.entries[low : high + 1]
        return self._value(Lookup(x, self._tables.index(table)), Range(min(reached), max(reached)))

    def delay(self, x: Term, steps: int, lag: int = 0) -> Term:
        """Return `x` from `steps` steps ago, or zero where that lies outside the stream.

        `x` belongs to the sample that came `lag` steps before the one that is arriving.
        """
        gone = self._outside(lag + steps)
        span = _hull(self.range_of(x), Range(0, 0))
        late = self._value(Delay(x, steps), span) if steps else x
        return self.select(gone, late, self.constant(0))

    def state(self, span: Range, steps: int = 1, lag: int = 0) -> Term:
        """Like `delay`, for a value within `span` that `feed_back` will give once it exists."""
        gone = self._outside(lag + steps)
        late = self._append(Delay(Term(-1), steps), _hull(span, Range(0, 0)))
        return self.select(gone, late, self.constant(0))

    def feed_back(self, state: Term, following: Term) -> None:
        """Close the loop of `state`, saturating `following` to the state's range."""
        select = self.values[state.value].op
        assert isinstance(select, Select)
        late = self.values[select.a.value]
        assert isinstance(late.op, Delay)
        op = Delay(self.clamp(following, *late.range), late.op.steps)
        self.values[select.a.value] = replace(late, op=op)

    def coefficient(
        self, node: str, row: int, column: int | None, frac_bits: int, trained: int, bits: int
    ) -> Term:
        """Return a signed word of `bits` from the bank that this block runs on."""
        op = Coefficient(self.block_bank(), node, row, column, frac_bits, trained)
        return self._append(op, Range(-1 << bits - 1, (1 << bits - 1) - 1))

    def block_bank(self) -> Term:
        """Return the bank of the block's first sample inside the stream, and hold it from then on.

        Earlier steps leave nothing behind, so no result can come from a mixture of banks.
        """
        if self._bank is None:
            name, self.name = self.name, "bank_unchosen"
            first, flag = self._age(1), Range(-1, 0)
            unchosen, held = (self._append(Delay(Term(-1), 1), flag) for _ in range(2))
            choosing = self.select(first, unchosen, self.constant(-1))
            still = self.select(choosing, self.constant(0), OUTSIDE)
            self.name = "bank_of_block"
            self._bank = self.select(choosing, held, BANK)
            for late, source in ((unchosen, still), (held, self._bank)):
                self.values[late.value] = replace(self.values[late.value], op=Delay(source, 1))
            self.name = name
        return self._bank

    def _age(self, steps: int) -> Term:
        """Return a value that is negative in the first `steps` steps of a block.

        The step count's range is settled in `finish`, so only this value's sign may be read. Its
        constant is its own, so that interleaving can scale it.
        """
        self._furthest = max(self._furthest, steps)
        count = self._append(Constant(steps), Range(steps, steps))
        return self._append(Add(STEP, count, True), Range(-steps, 0))

    def _outside(self, steps: int) -> Term:
        """Return -1 if the sample from `steps` steps ago lies outside this block or stream."""
        if steps not in self._gone:
            name, self.name = self.name, f"{self.layer}_outside"
            age = self._age(steps)
            late = self._value(Delay(OUTSIDE, steps), Range(-1, 0))
            self._gone[steps] = self.select(age, late, self.constant(-1))
            self.name = name
        return self._gone[steps]

    def finish(
        self,
        output: Sequence[Term],
        lookahead: int = 0,
        history: int = 0,
        probes: Iterable[Probe] = (),
    ) -> Netlist:
        """Saturate `output` to 16 bits, and return the graph less whatever that does not need."""
        self.layer = "saturate"
        words = []
        for part, term in zip("iq", output, strict=True):
            self.name = f"saturate_{part}"
            words.append(self.clamp(term, *WORD))
        values = self._with_step_range()
        live, stack = set(range(PORTS)), [term.value for term in words]
        while stack:
            if (index := stack.pop()) not in live:
                live.add(index)
                stack.extend(term.value for term in terms(values[index].op))
        number = {old: new for new, old in enumerate(sorted(live))}
        kept = [values[index] for index in number]
        used = sorted({value.op.table for value in kept if isinstance(value.op, Lookup)})

        def moved(term: Term) -> Term:
            return Term(number[term.value], term.shift)

        def renumbered(op: Op) -> Op:
            fields: dict[str, Any] = {
                key: moved(x) if isinstance(x, Term) else x for key, x in vars(op).items()
            }
            if isinstance(op, Lookup):
                fields["table"] = used.index(op.table)
            return type(op)(**fields)

        names = _unique([value.name for value in kept])
        table_names = _unique([self._tables[table].name for table in used])
        return Netlist(
            tuple(
                Value(renumbered(value.op), value.range, name, value.layer)
                for value, name in zip(kept, names, strict=True)
            ),
            tuple(self._tables[t]._replace(name=n) for n, t in zip(table_names, used, strict=True)),
            (moved(words[0]), moved(words[1])),
            lookahead,
            history,
            tuple(p._replace(term=moved(p.term)) for p in probes if p.term.value in live),
        )

    def _with_step_range(self) -> list[Value]:
        values = list(self.values)
        values[STEP.value] = replace(values[STEP.value], range=Range(0, self._furthest))
        for index, value in enumerate(values):
            if isinstance(value.op, Add) and value.op.a == STEP:
                span = Range(value.range.low, value.range.low + self._furthest)
                values[index] = replace(value, range=span)
        return values


def _unique(names: list[str]) -> list[str]:
    """Number every use of a name but the last, which is the result that the others lead up to."""
    left, serial, taken = Counter(names), Counter[str](), set(names)
    unique = []
    for name in names:
        left[name] -= 1
        candidate = name
        while left[name] and candidate in taken:
            serial[name] += 1
            candidate = f"{name}_t{serial[name]}"
        taken.add(candidate)
        unique.append(candidate)
    return unique
