import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from poseface.errors import InputError
from posetune.study.reach import code_of

FUNCTIONS = {
    "faces": "poseface.stages.rendering:render_table",
    "synthesis": "poseface.stages.synthesis:synthesize_views",
    "gallery-sets": "poseface.stages.pose_sets:gallery_sets",
    "embedding": "poseface.stages.first_stage:train_network",
    "refit": "poseface.stages.second_stage:refit_head",
    "export": "poseface.stages.export:export_model",
}


HELPER = "def g(): return 111\ndef unused(): return 222\n"
LAB = {"lab/__init__.py": "", "lab/utils.py": HELPER}


@pytest.mark.parametrize(
    ("mine", "others"),
    [
        (HELPER + "def f(): return g()", {}),
        (HELPER + "def f(unused): return g(), unused", {}),
        (HELPER + "def f(g=g): return g()", {}),
        (HELPER + "def f(): return [g for g in ()], [unused for unused in ()], g()", {}),
        ("from lab.utils import g as h\ndef f(): return h()", LAB),
        ("from lab.utils import g as f", LAB),
        ("from lab.utils import *\ndef f(): return g()", LAB),
        ("import lab.utils\ndef f(): return lab.utils.g()", LAB),
        ("import lab.utils as u\ndef f(): return u.g()", LAB),
        ("def f():\n from lab import utils\n return utils.g()", LAB),
        ("try: from lab.utils import g\nexcept ImportError: g = None\ndef f(): g()", LAB),
        ("from lab import g\ndef f(): g()", LAB | {"lab/__init__.py": "from .utils import g"}),
        ("from lab import g\ndef f(): g()", LAB | {"lab/__init__.py": "from .utils import *"}),
        ("from lab import utils\nf = utils.g", LAB | {"lab/__init__.py": "from . import utils"}),
        ("from lab.a.b import g as f", LAB | {"lab/a/b.py": "from ..utils import g"}),
        ("from space.utils import g as f", {"space/utils.py": HELPER}),
        ("f = {'a': 'lab.utils:g', 'b': 'absent:g'}", LAB),
    ],
)
def test_only_what_is_reached_counts(tree, mine, others):
    files = {"mine.py": mine} | others
    assert tree.notices(files, "111", "1")
    assert not tree.notices(files, "222", "2")


@pytest.mark.parametrize(
    "mine",
    [
        "from lab import utils\ndef f(n): return getattr(utils, n)",
        "import lab.utils\ndef f(n): return getattr(lab, n)",
        "from importlib import import_module\ndef f(): return import_module('lab.utils')",
        HELPER + "def f(n): return globals()[n]",
        HELPER + "def f(n): return eval(n)",
        HELPER + "import importlib\ndef f(n): return importlib.import_module(n)",
        HELPER,
    ],
)
def test_a_module_that_cannot_be_traced_counts_whole(tree, mine):
    files = {"mine.py": mine} | ({} if HELPER in mine else LAB)
    assert tree.notices(files, "222", "2")


@pytest.mark.parametrize(
    ("other", "counts"),
    [
        ("import os\nos.environ['A'] = '111'", True),
        ("def g(): return 111\ng()", True),
        ("@register\ndef g(): return 111", True),
        ("A, B = 111, 2", False),
        ("if __name__ == '__main__': g(111)", False),
    ],
)
def test_what_an_import_does_counts(tree, other, counts):
    files = {"mine.py": "import near\ndef f(): pass", "near.py": "import far", "far.py": other}
    assert tree.notices(files, "111", "1") == counts


@pytest.mark.parametrize(
    ("mine", "old", "new", "counts"),
    [
        ("def f(): return 1", "return 1", "'''Doc.'''; return (1)  # why", False),
        ("def f(x: int) -> int: y: int = x", ": int", "", False),
        ("A = 1\nB = 2\nf = A, B", "A = 1\nB = 2", "B = 2\nA = 1", False),
        ("f = 1\nf = 2", "f = 1\nf = 2", "f = 2\nf = 1", True),
        ("if TYPE_CHECKING: import a\nf = 1", "import a", "import b", False),
        ("from math import sin as g\nf = g", "sin", "cos", True),
        ("def f(): raise ValueError('old')", "old", "new", False),
        ("def f(): raise ValueError('old')", "Value", "Key", True),
        ("def f(x): assert x > 1, 'old'", "old", "new", False),
        ("def f(x): assert x > 1, 'old'", "1", "2", True),
        ("def f(): return MyError('old'), print('old'), warnings.warn('old')", "old", "new", False),
        ("def f(): logging.getLogger().info('old'); _LOG.debug('old')", "old", "new", False),
        ("def f(): return torch.log(1)", "1", "2", True),
        ("f = 'a photo of someone'", "photo", "sketch", True),
        ("def f(net): net.eval()\ng = 1", "1", "2", False),
        ("class f:\n def unused(self): return 1", "1", "2", True),
        ("class f:\n a: int\n b: int", "a: int\n b", "b: int\n a", True),
    ],
)
def test_edits_to_a_users_file(tree, mine, old, new, counts):
    assert tree.notices({"mine.py": mine}, old, new) == counts


SETTINGS = "from poseface.settings import Settings\nclass C(Settings):\n"


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ("C = 'it has 111 rows'", False),
        ("C = f'{x} has 111 rows'", False),
        ("C = f'it has {111} rows'", True),
        ("C = '111 rows'", True),
        ("C = f'({x})(?:111)({x})?({x})'", True),
        ("C = 'i111, jk -> ik'", True),
        ("class C:\n def other(self): return 111", False),
        ("class C:\n other = 111", False),
        ("class C:\n other = 111\n used = other", True),
        ("class C:\n def __len__(self): return 111", True),
        ("class C:\n def other(self): return 111\n def used(self): return self.other()", True),
        ("from abc import ABC\nclass C(ABC):\n def other(self): return 111", False),
        ("from torch import nn\nclass B(nn.Module): ...\nclass C(B):\n def other(s): 1+111", True),
        ("from dataclasses import dataclass\n@dataclass\nclass C:\n other: int = 111", True),
        ("from typing import NamedTuple\nclass C(NamedTuple):\n other: int = 111", True),
        (SETTINGS + " used: int = 111", False),
        (SETTINGS + " @model_validator()\n def used(self): return 111", False),
        (SETTINGS + " def used(self): return 111", True),
        (SETTINGS + " used: ClassVar[int] = 111", True),
        (SETTINGS + " used: 'D'\nclass D:\n def used(self): return 111", True),
        ("class D:\n def used(self): return 111\ndef C(d: D): pass", True),
    ],
)
def test_edits_to_posefaces_own_code(own, source, counts):
    files = {"poseface/new.py": source + "\ndef f(): return C().used"}
    assert own.notices(files, "111", "1", "poseface.new:f") == counts


def test_labels_and_names(tree):
    mine = (
        "import json, absent, pyarrow, numpy, cv2, torch\nfrom lab.utils import g\n"
        "def f(x):\n x.stored = json, absent, pyarrow, numpy, cv2\n g(x.margin, 'text', key='a b')"
    )
    tree.write({"mine.py": mine} | LAB)
    code = tree.code("mine:f")
    assert list(code.files) == ["cv2", "lab/utils.py", "mine.py", "numpy"]
    assert code.files["numpy"] == ".".join(version("numpy").split(".")[:2])
    assert code.names == {"margin", "text", "key"}


def test_compiled_modules_and_large_packages_count_by_their_bytes(tree):
    compiled = {"mine.py": "from lab.fast import f", "lab/fast.abi3.so": "111"}
    assert tree.notices(compiled, "111", "1")
    large = {f"large/m{n}.py": "not Python" for n in range(301)} | {"large/__init__.py": HELPER}
    assert tree.notices(large | {"mine.py": "from large import g as f"}, "222", "2")
    assert list(tree.code("mine:f").files) == ["large", "mine.py"]


def test_edits_are_seen_only_after_forgetting(tree):
    tree.write({"mine.py": "f = 1"})
    before = tree.code("mine:f")
    tree.write({"mine.py": "f = 2"})
    assert code_of(frozenset({"mine:f"})) is before
    assert tree.code("mine:f") != before


def test_refusals(tree):
    tree.write({"mine.py": "from lab.utils import f", "lab/utils.py": "\ndef f(:"})
    for root in ("absent:f", "lab.absent:f"):
        with pytest.raises(InputError, match=f"{root}: there is no module"):
            tree.code(root)
    with pytest.raises(InputError, match=r"mine:f is not valid Python: .*lab/utils.py, line 2"):
        tree.code("mine:f")


def test_every_process_agrees_and_none_loads_torch():
    script = (
        "import sys; from posetune.study.reach import code_of\n"
        f"print(code_of(frozenset({[*FUNCTIONS.values()]})).digest, 'torch' in sys.modules)"
    )
    path = os.pathsep.join(str(Path(each).absolute()) for each in sys.path)
    env = os.environ | {"PYTHONPATH": path, "PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.split() == [code_of(frozenset(FUNCTIONS.values())).digest, "False"]
