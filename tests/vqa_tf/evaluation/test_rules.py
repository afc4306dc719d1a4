from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_tf.data.example import Example
from vqa_tf.evaluation import rules

SAME = """two=2|Yes.=yes|a dog=dog|t shirt=t-shirt|The Dog!=dog|twenty-one=21|Two dogs.=2 dogs|1,000=1000|2.0.=2
    "red".=red|an apple=apple|on a table=on the table|garbage_bin=garbage bin|red,black=red, black
    a t-shirt=T shirt|don\u2019t=dont|St. Louis=st louis|猫。=猫|Да.=да|A.=a|\u22125=-5|a cat and a dog=cat and dog
    2.50=2.5|2.00=2|10.0=10|$2.50=$2.5|1,000.00=1000"""
DIFFERENT = """1.5=15|-5=5|A=|the=|vitamin a=vitamin|C++=C|C#=C|.5=5|1,5=15|1/2=12|1-2=1 2|10:30=1030|50%=50|$5=5|<5=>5
    A-=A|A+=A|a minor=minor|A positive=positive|a b c=b c|a-frame=frame|type a blood=type blood|A 4=4|A and B=and B
    5'=5"|one two=12|twenty=2|0,500=500|?=|?=!|we're=were|猫=狗|猫=|कल=काल|мой=мои|año=ano|none=0|no=not sure
    100=1|2.05=2.5|v1.10=v1.1|1.10.2020=1.1.2020"""
TEXTS = st.text("aAthe 12.,-'+猫")


def pairs(text):
    return [pair.strip().split("=") for line in text.splitlines() for pair in line.split("|")]


def row(*answers, choices=()):
    return Example(0, Path("a.png"), "What?", answers, choices)


@pytest.mark.parametrize(("text", "score"), [(SAME, 1), (DIFFERENT, 0)], ids=["same", "different"])
def test_normalized_joins_spellings_and_keeps_answers_apart(text, score):
    wrong = [(a, b) for a, b in pairs(text) if {rules.normalized(a, (b,)), rules.normalized(b, (a,))} != {score}]
    assert not wrong


@given(TEXTS, st.lists(TEXTS, max_size=12, unique=True))
def test_more_accepted_spellings_never_lower_a_score(answer, others):
    answers = list(dict.fromkeys([answer, *others]))
    assert rules.score_answers([row(*answers)], [f" {answer} "]).tolist() == [1]


@given(st.lists(st.decimals(-2000, 2000, places=2), min_size=2, max_size=2, unique=True))
def test_different_numbers_stay_different(numbers):
    first, second = (f"{number.normalize():,f}" for number in numbers)
    assert rules.normalized(first, (second,)) == 0


def test_only_ten_answers_from_people_get_the_official_rule():
    spellings, votes = row(*"abcdefghij"), row(*"aabbbbbbbb")
    assert rules.score_answers([spellings], ["a"]).tolist() == [1]
    assert rules.score_answers([spellings, votes, row(*"abcd")], ["a"] * 3) == pytest.approx([0.3, 0.6, 1])


def test_two_choices_are_never_one_answer():
    examples = [row("the who", choices=("who", "the who"))] * 3
    assert rules.score_answers(examples, ["Who", "The Who", "The Who."]).tolist() == [0, 1, 1]


def test_exact_forgives_only_case_and_spacing():
    assert rules.score_answers([row("2"), row("yes"), row("dog")], ["two", " YES", "dog."], "exact").tolist() == [
        0,
        1,
        0,
    ]
