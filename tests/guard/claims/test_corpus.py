from tests.guard.claims.corpus import is_flagged, labelled_turns


def test_the_tuning_corpus_raises_no_false_alarm_and_few_misses(tier, runtime, tier_settings):
    turns = list(labelled_turns("tuning", lambda: tier.start(runtime, tier_settings.limits)))
    assert len(turns) > 100
    assert [turn.answer for turn, is_true in turns if is_true and is_flagged(turn)] == []
    assert len([turn for turn, is_true in turns if not is_true and not is_flagged(turn)]) <= 2
