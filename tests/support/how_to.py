"""Follows a page of docs/how-to as its reader would."""

import os
import re
import shlex

from support.needs import ROOT
from support.processes import finish, started


class Reader:
    """Has the page's files in `home`, and nothing on the path but the system and `venv`."""

    def __init__(self, page, home, venv):
        text = (ROOT / "docs/how-to" / page).read_text(encoding="utf-8")
        for content, name in re.findall(r"(?s)```(?:python|yaml)\n(# (\S+)\n.*?)```", text):
            (home / name).write_text(content, encoding="utf-8")
        self.commands = "".join(re.findall(r"(?s)```sh\n(.*?)```", text)).splitlines()
        self.text, self.home = text, home
        self.env = {"PATH": f"{venv / 'bin'}:{os.defpath}", "PYTHONPATH": ""}

    def next(self, *more):
        """The page's next command, with more arguments."""
        return [*shlex.split(self.commands.pop(0)), *more]

    def run(self, command, **options):
        return finish(command, **{"env": self.env, "cwd": self.home} | options)

    def start(self, command, **options):
        return started(command, self.env, cwd=self.home, **options)

    def named(self, file):
        """A file that the page tells its reader to open."""
        assert file in self.text
        return self.home / file
