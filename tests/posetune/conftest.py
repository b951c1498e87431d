import sys

import pytest

from posetune import cli


@pytest.fixture
def call(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, from a new folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)

    def call(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["posetune", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = capsys.readouterr()
        assert ended.value.code == expect, printed.err
        return printed

    return call
