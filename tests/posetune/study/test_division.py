"""The audit before a study, and what the stages are then handed."""

from dataclasses import replace

import pytest

from poseface.data.face import Face
from poseface.data.selection import Selection
from poseface.data.writing import write_table
from poseface.errors import InputError
from posetune.study.planning import plan_study
from support.photos import picture


def people(prefix, count, seed=0):
    return [
        Face(f"{prefix}{person}", picture(seed + 2 * person + turned, 24), 45 * turned, 0)
        for person in range(count)
        for turned in (0, 1)
    ]


@pytest.fixture
def plan(folder):
    def plan(tables, *overrides):
        places = [folder / str(number) for number in range(len(tables))]
        for faces, place in zip(tables, places, strict=True):
            place.delete()
            write_table(faces, place)
        data = f"data=[{', '.join(map(str, places))}]"
        graph = plan_study("demo", [data, *overrides]).graph
        labels = Selection(places, graph.split.development, graph.barred).labels
        return graph.split, {name.rpartition("\x1f")[2] for name in labels["identity"].to_pylist()}

    return plan


def test_a_mirror_of_a_test_photo_in_another_source_is_refused_or_dropped(plan):
    target, other = people("t", 20), people("o", 3, seed=100)
    split, trained = plan([other, target])
    (stolen, _) = (face for face in target if face.identity == split.test[0])
    other.append(Face("o1", stolen.image[:, ::-1]))
    with pytest.raises(InputError, match=rf"mirrored copy: .* of {split.test[0]} \(test.* of o1"):
        plan([other, target])
    assert plan([other, target], "audit.leaks=drop") == (split, trained - {"o1"})


def test_of_one_person_under_two_names_the_test_keeps_its_own(plan):
    target = people("t", 20)
    split, trained = plan([target])
    twin = split.development[0]
    image = next(face.image for face in target if face.identity == split.test[0])
    after, left = plan([[*target, Face(twin, image, 0, 0)]], "audit.leaks=drop")
    assert (after.test, left) == (split.test, trained - {twin})
    assert not any(twin in fold for fold in after.folds)


def test_a_namesake_is_the_same_person_unless_the_study_says_not(plan):
    tables = [people("t", 20, seed=100), people("t", 20)]
    with pytest.raises(InputError, match=r"(?s)the same identity.*audit\.namesakes=different"):
        plan(tables)
    assert len(plan(tables, "audit.namesakes=different")[1]) == 20


def marked(faces, splits):
    return [replace(face, split=splits[number // 2]) for number, face in enumerate(faces)]


def test_an_official_split_is_followed_and_no_tables_test_people_train(plan):
    target = marked(people("t", 12), ["test"] * 3 + ["validation"] * 2 + ["train"] * 7)
    other = marked(people("o", 2, seed=100), ["test", "train"])
    split, trained = plan([other, target], "split.folds=auto")
    assert (split.test, split.folds) == (("t0", "t1", "t2"), (("t3", "t4"),))
    assert trained == {"o1", *(f"t{number}" for number in range(3, 12))}
    assert len(plan([target], "split.official=false")[0].test) == 2

    target.append(Face("t0", picture(200), 0, 0, split="train"))
    with pytest.raises(InputError, match=r"the same identity: t0 \(test"):
        plan([target])


def test_a_second_spelling_is_refused_wherever_it_falls(plan):
    target = marked(people("t", 14), ["test"] * 3 + ["train"] * 11)
    twin = [replace(face, identity="T0") for face in people("x", 1, seed=100)]
    for name, split in (("T0", "train"), ("T0", "test"), ("T5", "train")):
        faces = [replace(face, identity=name, split=split) for face in twin]
        with pytest.raises(InputError, match=rf"(?s)same identity: .*{name}.*one spelling"):
            plan([target + faces])
    split, trained = plan([target + marked(twin, ["train"])], "audit.leaks=drop")
    assert (split.test, trained) == (("t0", "t1", "t2"), {f"t{n}" for n in range(3, 14)})
    with pytest.raises(InputError, match="test person has two names"):
        plan([target + marked(twin, ["test"])], "audit.leaks=drop")


def test_another_tables_test_person_trains_under_no_spelling(plan):
    other = marked(people("o", 2, seed=100), ["test", "train"])
    other.append(Face("O0", picture(200), split="train"))
    assert plan([other, people("t", 20)])[1] & {"o0", "O0", "o1"} == {"o1"}
