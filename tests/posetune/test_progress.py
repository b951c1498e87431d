from posetune import progress


def test_the_time_left_leaves_out_the_start_up(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.phase("Search", "trials", total=10) as shown:
        for now[0], done in ((100, 1), (120, 3)):
            shown.update(done)
    assert "Search: 3/10 trials, 0:01:10 left\n" in capsys.readouterr().err


def test_progress_may_go_back_when_work_is_done_again():
    with progress.phase("Refit", "epochs", 2) as shown:
        for done in (2, 1, 2):
            shown.update(done)
    assert shown.status() == "2/2 epochs"
