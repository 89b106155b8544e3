"""A bill's arithmetic, its file and its PDF, with no server."""

import io
import json
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader
from pypdf.generic import ContentStream

from duet_machines.cli.embedded.programs import fetch_fonts
from duet_machines.core.billing import files
from duet_machines.core.billing.bills import Line, Span, work_out
from duet_machines.core.billing.pdf import render
from duet_machines.core.chat.pricing import Price, Rates
from duet_machines.core.chat.usage import Usage
from duet_machines.core.kit.reading import Unreadable
from duet_machines.core.plans.rates import BilledRates, BillingOrigin
from duet_machines.core.rollouts.tariffs import BillingPrice, Terms

SINCE, UNTIL = datetime(2026, 10, 1, tzinfo=UTC), datetime(2026, 11, 1, tzinfo=UTC)
CATALOG, CENT = BillingOrigin.CATALOG, Decimal("0.01")


def line(
    tokens=(1_000_000, 400_000, 251_250), rates=("2.50", "1.25", "10"), percentage="40", agent="Support"
):
    price = BilledRates(*map(Decimal, rates), CATALOG, SINCE)
    return Line("agt_1", agent, "small", "large", "pln_1", Decimal(percentage), price, None, 3, *tokens)


def file_of(lines, spans=None):
    spans = [Span("pln_1", SINCE, UNTIL, Decimal(40), Decimal(1))] if spans is None else spans
    bill = work_out(SINCE, UNTIL, spans, lines)
    named = {"uid": "stm_1", "issuer": "Host", "workspace_uid": "wsp_1", "workspace": "Café"}
    return files.encode(files.StatementFile(**named, closed_at=UNTIL, bill=bill))


rates = st.decimals(0, 10**6, places=12) | st.decimals(0, 20, places=2)
tokens = st.integers(0, 10**15) | st.integers(0, 10**4).map(lambda count: count * 250)
lines = st.builds(line, st.tuples(*[tokens] * 3), st.tuples(*[rates] * 3), st.decimals(0, 100, places=4))
seconds = st.lists(st.integers(0, 31 * 86_400), max_size=6, unique=True).map(sorted)


@given(
    st.lists(lines, max_size=8), seconds, st.lists(st.decimals(0, 10**9, places=2), min_size=5, max_size=5)
)
def test_lines_are_rounded_once_and_totals_are_their_sums(lines, cuts, minimums):
    periods = list(zip(pairwise(cuts), minimums, strict=False))
    spans = [
        Span("pln_2", SINCE + timedelta(seconds=start), SINCE + timedelta(seconds=end), Decimal(1), minimum)
        for (start, end), minimum in periods
    ]
    content = file_of(lines, spans)
    bill = files.decode(content).bill
    with localcontext(prec=100, rounding=ROUND_HALF_UP):
        for each in bill.lines:
            price = each.price
            cost = each.uncached_input_tokens * price.input + each.cached_input_tokens * price.cached_input
            cost = (cost + each.output_tokens * price.output) / 10**6
            assert each.amount == (cost * each.percentage / 100).quantize(CENT)
            assert each.current_model_cost == cost.quantize(CENT)
        assert bill.metered == sum(each.amount for each in bill.lines)
        assert bill.current_models_cost == sum(each.current_model_cost for each in bill.lines)
        owed = sum((minimum * (end - start) for (start, end), minimum in periods), Decimal(0))
        assert bill.minimum == (owed / (31 * 86_400)).quantize(CENT)
        assert bill.due == max(bill.metered, bill.minimum)
        assert bill.saved == (bill.current_models_cost - bill.due if lines else None)
    assert files.verify(content, files.sha256_of(content)).problems == []


def test_a_long_request_pays_its_tier_and_an_announced_price_begins_on_its_date():
    tiered = Price(
        (Rates(Decimal(1), Decimal(10)), Rates(Decimal(2), Decimal(20), above_input_tokens=200_000))
    )
    prices = [
        BillingPrice(tiered, CATALOG, SINCE),
        BillingPrice(Price((Rates(Decimal(4), Decimal(4)),)), CATALOG, UNTIL),
    ]
    terms = Terms("w", "Support", ("small", "large"), "pln_1", Decimal(50), prices)

    def charge(input_tokens, moment):
        return terms.tariff(input_tokens, moment).charge(
            Usage(input_tokens, 0, cached=1000, cache_write=1000)
        )

    assert [charge(200_000, SINCE), charge(200_001, SINCE)] == [Decimal("0.1"), Decimal("0.200001")]
    assert [charge(200_000, UNTIL - timedelta.resolution), charge(200_000, UNTIL)] == [
        Decimal("0.1"),
        Decimal("0.4"),
    ]


class TestVerifying:
    CONTENT = file_of([line()])
    HASH = files.sha256_of(CONTENT)

    @pytest.mark.parametrize(
        ("was", "becomes", "problem"),
        [
            ('"due": "2.21"', '"due": "2.20"', "`due` is 2.20, and works out to 2.21"),
            ('"metered": "2.21"', '"metered": "2.205"', "`metered` is 2.205"),
            (
                '"output_tokens": 251250',
                '"output_tokens": 251249',
                "Line 1's `amount` is 2.21, and works out to 2.20",
            ),
            ('"monthly_minimum": "1.00"', '"monthly_minimum": "3.00"', "`minimum` is 1.00"),
            ('"month": "2026-10"', '"month": "2026-09"', "not the UTC month"),
            ('"40.00",\n        "monthly', '"45.00",\n        "monthly', "its plan is at 45.00%"),
        ],
    )
    def test_a_changed_figure_is_named(self, was, becomes, problem):
        changed = self.CONTENT.replace(was.encode(), becomes.encode())
        assert problem in " ".join(files.verify(changed, None).problems)

    def test_a_change_that_adds_up_is_caught_by_the_hash(self):
        forged = file_of([line(tokens=(1, 1, 1))])
        assert files.verify(forged, None).problems == []
        assert "not that statement as issued" in files.verify(forged, self.HASH).problems[0]

    @pytest.mark.parametrize(
        "save",
        [
            lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
            lambda text: text.encode("utf-16"),
            lambda text: json.dumps(json.loads(text)).encode(),
        ],
    )
    def test_a_file_that_was_saved_again_still_verifies(self, save):
        found = files.verify(save(self.CONTENT.decode()), self.HASH)
        assert (found.problems, found.was_saved_again) == ([], True)

    @pytest.mark.parametrize(
        ("content", "cause"),
        [
            (b"", "Expecting value"),
            (b"%PDF-1.7", "it is the PDF"),
            (b"[" * 100_000, "recursion"),
            (CONTENT[:-40], "line"),
            (CONTENT.replace(b'"due":', b'"due": "0.00", "due":'), "a field twice"),
            (CONTENT.replace(b'"due": "2.21"', b'"due": "1e999999999"'), "`due` is not an amount"),
            (CONTENT.replace(b'"format": 1', b'"format": 2'), "format"),
        ],
        ids=range(7),
    )
    def test_what_is_no_statement_is_refused_with_the_cause(self, content, cause):
        with pytest.raises(Unreadable, match=cause):
            files.verify(content, None)


def missing_glyphs(pdf):
    """A font's glyph 0 is the box that stands for a character it does not have."""
    reader, missing = PdfReader(io.BytesIO(pdf)), 0
    for page in reader.pages:
        for operands, operator in ContentStream(page.get_contents(), reader, "bytes").operations:
            runs = operands[0] if operator == b"TJ" else operands if operator == b"Tj" else []
            for run in (bytes(each) for each in runs if isinstance(each, bytes)):
                missing += [run[at : at + 2] for at in range(0, len(run), 2)].count(b"\0\0")
    return missing


def test_names_in_other_scripts_are_drawn():
    names = [
        "Поддержка",
        "客服 サポート 고객",
        "خدمة العملاء",
        "תמיכה",
        "ग्राहक सेवा",
        "গ্রাহক",
        "ஆதரவு",
        "บริการลูกค้า",
    ]
    names += ["Hỗ trợ", "ድጋፍ", "მხარდაჭერა", "Աջակցություն", "ជំនួយ", "Helper 🤖"]
    fonts = fetch_fonts()
    assert missing_glyphs(render(file_of([line(agent=name) for name in names]), fonts)) == 0
    assert missing_glyphs(render(file_of([line(agent="\U000e1234")]), fonts)) == 1


def test_a_long_statement_repeats_its_headings_and_loses_no_line():
    many = [msgspec.structs.replace(line(), agent=f"Agent-{number}-") for number in range(120)]
    pages = [page.extract_text() for page in PdfReader(io.BytesIO(render(file_of(many), None))).pages]
    assert all(f"Agent-{number}-" in "".join(pages) for number in range(120))
    assert all("Agent and model" in page for page in pages if "Agent-" in page)
