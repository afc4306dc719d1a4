"""Showing a number as a spreadsheet does, given a format code such as `0%`, `"$"#,##0.00` or `h:mm AM/PM`.

Separators and names are English, since a workbook does not record those of the computer that showed it.
"""

import datetime
import decimal
import functools
import operator
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

# A workbook gives only the number of these codes. Those that depend on the computer's region are in ISO form here.
BUILT_IN_FORMATS = {
    **dict(enumerate(("General", "0", "0.00", "#,##0", "#,##0.00"))),
    **dict(enumerate(("$#,##0;($#,##0)",) * 2 + ("$#,##0.00;($#,##0.00)",) * 2, start=5)),
    **dict(enumerate(("0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??"), start=9)),
    **dict(enumerate(("d-mmm-yy", "d-mmm", "mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss"), start=15)),
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 59)), "yyyy-mm-dd"),
    22: "yyyy-mm-dd h:mm",
    **dict.fromkeys((32, 34), "h:mm"),
    **dict.fromkeys((33, 35), "h:mm:ss"),
    **dict(enumerate(("#,##0;(#,##0)",) * 2 + ("#,##0.00;(#,##0.00)",) * 2, start=37)),
    **dict(enumerate(("#,##0;(#,##0);-", "$#,##0;$(#,##0);$-"), start=41)),
    **dict(enumerate(("#,##0.00;(#,##0.00);-", "$#,##0.00;$(#,##0.00);$-"), start=43)),
    **dict(enumerate(("mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0", "@"), start=45)),
}

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+(?:[.,]0+)?|.', re.I | re.S)
_DATE_PART = re.compile(r"[ymdhs].*|\[(h+|m+|s+)\]|am/pm|a/p", re.I)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d*\.?\d+)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_DIGITS = {"0": "0", "#": "", "?": ""}  # what each placeholder shows when it has no digit
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_ROUNDING = decimal.Context(prec=1000, rounding=decimal.ROUND_HALF_UP)
_MAX_CODE = 255  # as in Excel

Tokens = Sequence[str]


def format_number(number: float, code: str, from_1904: bool = False) -> str:
    """Return what a cell shows, without padding. Dates count days from 1900 or, in old Mac workbooks, from 1904."""
    tokens, is_date, needs_sign = _section_for(number, code)
    general = f"{abs(number):.15g}"
    try:
        if is_date:
            text = _date(abs(number), tokens, from_1904)
        elif _DIGITS.keys().isdisjoint(tokens):
            text = "".join(general if token.lower() in ("general", "@") else _literal(token) for token in tokens)
        else:
            text = _digits(Decimal(general), tokens)
    except ArithmeticError, ValueError:  # such as a date after 9999, which a spreadsheet shows as ####
        return f"{number:.15g}"
    text = " ".join(text.split())
    return f"-{text}" if needs_sign and re.search("[1-9]", text) else text


def is_date_format(code: str) -> bool:
    """Return True if a format code shows dates or times."""
    return _sections(code)[0][1]


@functools.lru_cache(maxsize=1024)
def _sections(code: str) -> list[tuple[Tokens, bool, re.Match[str] | None]]:
    """Return each section's tokens, whether it shows a date, and its condition. A fourth section is for text."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:_MAX_CODE]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    if len(sections) > 1 and "@" in sections[-1]:
        sections.pop()
    return [
        (tokens, any(map(_DATE_PART.fullmatch, tokens)), next(filter(None, map(_CONDITION.fullmatch, tokens)), None))
        for tokens in sections[:3]
    ]


def _section_for(number: float, code: str) -> tuple[Tokens, bool, bool]:
    """Return the tokens that show a number, whether they show a date, and whether a minus sign must go before them."""
    sections = _sections(code)
    if not any(condition for _, _, condition in sections):  # they are for positive numbers, negative ones, and zero
        index = 1 if number < 0 and len(sections) > 1 else 2 if number == 0 and len(sections) > 2 else 0
        return *sections[index][:2], number < 0 and index == 0
    for tokens, is_date, condition in sections:
        if not condition or _COMPARISONS[condition[1]](number, float(condition[2])):
            is_for_negatives = condition and condition[1] in ("<", "<=", "=") and float(condition[2]) <= 0
            return tokens, is_date, number < 0 and not is_for_negatives
    return ["General"], False, number < 0


def _literal(token: str) -> str:
    """Return the text of a token that stands for no part of the number."""
    match token[0]:
        case '"':
            return token[1:-1]
        case "\\":
            return token[1:]
        case "_" | "*":  # padding
            return ""
        case "[":  # a currency and its region, a colour or a condition
            return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    return token


def _digits(number: Decimal, tokens: Tokens) -> str:
    number *= 100 ** tokens.count("%")
    for index, token in enumerate(tokens):
        if token.lower() in ("e+", "e-"):
            return _scientific(number, tokens[:index], token, tokens[index + 1 :])
        if token == "/" and index and tokens[index - 1] in _DIGITS:
            return _fraction(number, tokens[:index], tokens[index + 1 :])
    return _fixed(number, tokens)


def _fixed(number: Decimal, tokens: Tokens) -> str:
    whole, point, decimals, is_grouped, thousands = _layout(tuple(tokens))
    places = sum(token in _DIGITS for token in decimals)
    rounded = number.scaleb(-3 * thousands).quantize(Decimal(1).scaleb(-places), context=_ROUNDING)
    before, _, after = f"{rounded:f}".partition(".")
    left = iter(after.rstrip("0"))
    rest = "".join(next(left, _DIGITS[token]) if token in _DIGITS else _literal(token) for token in decimals)
    return _whole(before.lstrip("0"), whole, is_grouped) + point + rest


@functools.lru_cache(maxsize=1024)
def _layout(tokens: tuple[str, ...]) -> tuple[Tokens, str, Tokens, bool, int]:
    """Return the tokens before the point, the point, those after it, and what the commas do.

    A comma between placeholders groups thousands, and each one after them divides the number by a thousand.
    """
    kept: list[str] = []
    is_grouped, thousands = False, 0
    for index, token in enumerate(tokens):
        if token != "," or not kept or kept[-1] not in _DIGITS:
            kept.append(token)
        elif tokens[index + 1 :] and tokens[index + 1] in _DIGITS:
            is_grouped = True
        else:
            thousands += 1
    split = kept.index(".") if "." in kept else len(kept)
    whole = kept[:split] + ["#"] * _DIGITS.keys().isdisjoint(kept[:split])
    return whole, "".join(kept[split : split + 1]), kept[split + 1 :], is_grouped, thousands


def _whole(digits: str, tokens: Tokens, is_grouped: bool) -> str:
    """Fill the placeholders from the right. The first one takes all the digits that are left."""
    slots = [index for index, token in enumerate(tokens) if token in _DIGITS]
    pieces = [_DIGITS[token] if token in _DIGITS else _literal(token) for token in tokens]
    if is_grouped:
        digits = digits.zfill(tokens.count("0"))
        for index in slots:
            pieces[index] = ""
        pieces[slots[0]] = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", digits)
    else:
        for index, digit in zip(reversed(slots), reversed(digits), strict=False):
            pieces[index] = digit
        pieces[slots[0]] = digits[: -len(slots)] + pieces[slots[0]]
    return "".join(pieces)


def _scientific(number: Decimal, mantissa: Tokens, mark: str, exponent: Tokens) -> str:
    whole, _, decimals, _, _ = _layout(tuple(mantissa))
    step, places = (sum(token in _DIGITS for token in tokens) for tokens in (whole, decimals))
    power = number.adjusted() // step * step if number else 0
    if number.scaleb(-power).quantize(Decimal(1).scaleb(-places), context=_ROUNDING) >= 10**step:
        power += step
    sign = "-" if power < 0 else mark[1].strip("-")
    return _fixed(number.scaleb(-power), mantissa) + mark[0] + sign + _fixed(Decimal(abs(power)), exponent)


def _fraction(number: Decimal, before: Tokens, after: Tokens) -> str:
    """Show a number as in `# ?/?`, `?/??` or `# ?/8`."""
    start, end = len(before), 0
    while start and before[start - 1] in _DIGITS:
        start -= 1
    while end < len(after) and (after[end] in _DIGITS or after[end].isdecimal()):
        end += 1
    lead, under, unit = before[:start], "".join(after[:end]), "".join(map(_literal, after[end:]))
    if under.isdecimal() and int(under):
        numerator, denominator = int((number * int(under)).to_integral(context=_ROUNDING)), int(under)
    else:
        numerator, denominator = Fraction(number).limit_denominator(10**end - 1).as_integer_ratio()
    if _DIGITS.keys().isdisjoint(lead):
        return f"{''.join(map(_literal, lead))}{numerator}/{denominator}{unit}"
    whole, numerator = divmod(numerator, denominator)
    if not numerator:
        return (_fixed(Decimal(whole), lead).rstrip() or "0") + unit
    return f"{_fixed(Decimal(whole), lead)}{numerator}/{denominator}{unit}"


def _date(days: float, tokens: Tokens, from_1904: bool) -> str:
    parts = {index: token.lower() for index, token in enumerate(tokens) if _DATE_PART.fullmatch(token)}
    places = max(part.count("0") for part in parts.values())
    seconds, fraction = divmod(int(days * 86400 * 10**places + 0.5), 10**places)
    # Excel counts a 29 February 1900, which never was.
    start = datetime.datetime(1904, 1, 1) if from_1904 else datetime.datetime(1899, 12, 31 if days < 60 else 30)
    moment = start + datetime.timedelta(seconds=seconds)
    has_halves = not {"am/pm", "a/p"}.isdisjoint(parts.values())
    kinds = ["", *(part.lstrip("[")[0] for part in parts.values()), ""]
    pieces = list(map(_literal, tokens))
    for position, (index, part) in enumerate(parts.items(), start=1):
        kind, width = kinds[position], part.count(kinds[position])
        if part[0] == "[":  # elapsed time
            text = f"{seconds // _SECONDS[kind]:0{width}}"
        elif kind == "a":
            text = (part.upper() if part == "am/pm" else tokens[index]).split("/")[moment.hour >= 12]
        elif kind == "y":
            text = str(moment.year)[-2 if width <= 2 else 0 :]
        elif width > 2 and kind in "md":
            name = _MONTHS[moment.month - 1] if kind == "m" else _DAYS[moment.weekday()]
            text = name[: 3 if width == 3 else 1 if part == "mmmmm" else None]
        else:
            is_minutes = kinds[position - 1] == "h" or kinds[position + 1] == "s"
            value = {
                "m": moment.minute if is_minutes else moment.month,
                "d": moment.day,
                "h": (moment.hour - 1) % 12 + 1 if has_halves else moment.hour,
                "s": moment.second,
            }[kind]
            text = f"{value:0{min(width, 2)}}" + (f"{part[width]}{fraction:0{places}}" if "0" in part else "")
        pieces[index] = text
    return "".join(pieces)
