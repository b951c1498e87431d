import os

from support.processes import finish

PACKAGES = {
    "posetune": "platform/posetune",
    "poseface": "trainables/poseface",
    "posetune_studies": "search_spaces",
}
AWAY = {"env": {"PYTHONPATH": ""}, "cwd": os.sep}


def files_in(folder):
    files = (file for file in folder.rglob("*") if "__pycache__" not in file.parts)
    return {file.relative_to(folder): file.read_bytes() for file in files if file.is_file()}


def assert_is_whole(venv, source):
    (installed,) = venv.glob("lib/*/site-packages")
    for package, folder in PACKAGES.items():
        assert files_in(installed / package) == files_in(source / folder)
    assert list(installed.glob("posetune-*.dist-info/licenses/LICENSE"))
    where = f"for name in {list(PACKAGES)}: print(__import__(name).__file__)"
    found = finish([venv / "bin/python", "-c", where], **AWAY).stdout.splitlines()
    assert found == [str(installed / package / "__init__.py") for package in PACKAGES]


def test_the_wheel_has_every_file(from_wheel, source):
    assert_is_whole(from_wheel, source)


def test_an_install_from_git_has_the_same_files_and_works(install, source, tmp_path):
    git = ["git", f"--git-dir={tmp_path}/.git", f"--work-tree={source}"]
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "--all"], [*author, "commit", "--message=Test"]):
        finish([*git, *step])
    venv = install(f"git+{tmp_path.as_uri()}")
    assert_is_whole(venv, source)
    plan = [venv / "bin/posetune", "plan", "demo", "--storage", tmp_path / "runs"]
    assert "synthetic faces of 500 people" in finish(plan, **AWAY).stdout
