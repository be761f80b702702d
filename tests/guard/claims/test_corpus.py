from tests.guard.claims.corpus import is_flagged, labelled_turns


def test_every_answer_in_the_tuning_corpus_is_judged_as_labelled(tier, runtime, tier_settings):
    turns = list(labelled_turns("tuning", lambda: tier.start(runtime, tier_settings.limits)))
    assert len(turns) > 100
    assert [turn.answer for turn, is_true in turns if is_flagged(turn) == is_true] == []
