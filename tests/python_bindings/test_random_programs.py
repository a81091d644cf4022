import random_programs


def test_random_programs_match_numpy_or_fail_clearly(ctx):
    counts = random_programs.run(ctx, range(1500))
    kinds = {instruction.__name__ for instruction in random_programs.Program.ALL + random_programs.Program.PROBES}
    assert min(counts[kind] for kind in {*kinds, "refused", "spoiled", "backward"}) > 10
