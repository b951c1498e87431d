from posetune.report.conclusion import with_caveats


def test_a_study_whose_every_trial_has_collapsed_says_so_first():
    collapsed, poor = {"rank1": 0.0, "margin": -2e-8}, {"rank1": 0.0, "margin": -0.1}
    assert with_caveats("So.", False, [collapsed] * 2).startswith("No trial is better than chance")
    assert with_caveats("So.", False, [collapsed, poor]) == with_caveats("So.", False) == "So."
