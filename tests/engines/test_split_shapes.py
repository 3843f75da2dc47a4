import regex

from tokfuzz.engines.split_shapes import Tokens, dense_texts, literals_in, shape_of, smallest
from tokfuzz_strategies.dice import Dice
from tokfuzz_strategies.vocabulary import Vocabulary


def splits_differ(right, wrong):
    return lambda texts: [regex.findall(right, text) != regex.findall(wrong, text) for text in texts]


def test_the_literals_of_a_pattern_are_its_own_strings():
    literals = literals_in(r"(?i:'s|'ll)|\p{N}{1,3}|[一-龥]+|[/\r\n]*")
    assert {"'s", "'ll", "/", "一", "龥", chr(ord("龥") + 1)} <= set(literals)
    assert not {"p", "N", "1", "3", "i", "r"} & set(literals)


def test_a_slip_is_reduced_to_its_shape_and_filled_with_tokens_that_fit():
    differs, dice = splits_differ(r"(?s)[\p{L}\p{M}]+|.", r"(?s)[\p{L}\p{Mn}\p{Me}]+|."), Dice(1)
    texts = (text for _ in range(500) for text in dense_texts(dice, Vocabulary(), []))
    lead = next(text for text in texts if differs([text])[0])

    shape = shape_of(smallest(lead, differs), differs, dice)

    assert len(shape.text) == 2 and regex.search(r"\p{Mc}", shape.text)
    fitted = Tokens(Vocabulary(tokens=["the", "किताब", "1."])).fitted_into(shape, dice)
    assert any("किताब" in text for text in fitted)
    assert not any("the" in text or "1." in text for text in fitted)


def test_a_token_is_laid_across_the_end_of_a_long_run():
    differs, dice = splits_differ(r"\p{Han}+", r"\p{Han}{1,20}"), Dice(1)
    shape = shape_of(smallest("一" * 47, differs), differs, dice)
    assert "一" * 19 + "中文" in Tokens(Vocabulary(tokens=["中文"])).fitted_into(shape, dice)
