import datetime
import random

import pytest

from vqa_tf.data.number_formats import BUILT_IN_FORMATS, format_number

ACCOUNTING = r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)'
AFTERNOON = 45293 + 15.5 / 24  # 2 January 2024


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        (0.5, "0%", "50%"),
        (0.0725, "0.0%", "7.3%"),
        (2.675, "0.00", "2.68"),
        (-0.004, "0.00", "0.00"),
        (2.5, "0.0#", "2.5"),
        (999.996, "#,##0.00", "1,000.00"),
        (1234567, '0.0,,"M"', "1.2M"),
        (-2.5, '"$"0.00', "-$2.50"),
        (1234.5, r"#,##0.00\ [$€-407]", "1,234.50 €"),
        (-3.25, ACCOUNTING, "$(3.25)"),
        (0, ACCOUNTING, "$-"),
        (7, "000", "007"),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        (2.5, 'General" kg"', "2.5 kg"),
        (0, '"Yes";"Yes";"No"', "No"),
        (-3, "[Blue]0;[Red]-0", "-3"),
        (999.996, "0.00E+00", "1.00E+03"),
        (0.004, "##0.0E+0", "4.0E-3"),
        (2.5, "# ?/?", "2 1/2"),
        (0.5, "# ?/8", "4/8"),
        (AFTERNOON, "dd.mm.yyyy", "02.01.2024"),
        (AFTERNOON, "dddd, mmm d", "Tuesday, Jan 2"),
        (AFTERNOON, r"[$-409]m/d/yy\ h:mm\ AM/PM;@", "1/2/24 3:30 PM"),
        (1.5, "[h]:mm", "36:00"),
        (0.004, "mm:ss.0", "05:45.6"),
        (1e9, "yyyy", "1000000000"),
    ],
)
def test_a_number_is_shown_as_a_spreadsheet_shows_it(number, code, shown):
    assert format_number(number, code) == shown


def test_random_numbers_and_dates_agree_with_pythons_own_formats():
    rng = random.Random(0)
    for _ in range(300):
        number, days, seconds = rng.uniform(1, 10 ** rng.randint(1, 9)), rng.randint(61, 60_000), rng.randrange(86400)
        assert format_number(-number, "#,##0.00") == f"{-number:,.2f}"
        assert format_number(number, "0.0E+00") == f"{number:.1E}"
        for from_1904, start in ((False, datetime.datetime(1899, 12, 30)), (True, datetime.datetime(1904, 1, 1))):
            moment = start + datetime.timedelta(days, seconds)
            assert format_number(days + seconds / 86400, "yyyy-mm-dd hh:mm:ss", from_1904) == str(moment)


def test_any_code_gives_some_text():
    rng = random.Random(0)
    pieces = [*'0#?.,%/;@"\\_*[] 8ymdhs', "E+", "AM/PM", "A/P", "[h]", "[>1]", "General", "s.0"]
    codes = ["".join(rng.choices(pieces, k=rng.randint(0, 7))) for _ in range(3000)]
    for code in [*codes, *BUILT_IN_FORMATS.values()]:
        for number in (0, -1.5, 45293.25, 1e300, float("inf"), float("nan")):
            assert isinstance(format_number(number, code), str), code
