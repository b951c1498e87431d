"""Source files that a test may edit."""

from posetune.study.reach import code_of, forget


class Tree:
    def __init__(self, folder):
        self.folder = folder

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new)})

    def code(self, *roots):
        forget()
        return code_of(frozenset(roots))

    def notices(self, files, old, new, root="mine:f"):
        self.write(files)
        before = self.code(root)
        (name,) = (name for name, text in files.items() if old in text)
        self.edit(name, old, new)
        return self.code(root).digest != before.digest
