"""Study files as people write them, and their limits."""

import pytest

import posetune
from poseface.errors import InputError
from posetune.study.file import read_study

SHARED = "data: rendered\nembedding: &common {batch_size: 32, epochs: 4}\n"


def test_a_change_to_a_section_leaves_its_alias_alone():
    text = f"{SHARED}reconstruction: *common\n"
    assert read_study(text, "s.yaml", ["embedding.epochs=9"]).settings.reconstruction.epochs == 4
    ablation = read_study(
        text + "ablation: {variants: {a: {}, b: {embedding.epochs: 9}}}", "s.yaml"
    )
    assert ablation.changes("b") == {"embedding.epochs": 9}


def test_a_merge_gives_way_to_the_sections_own_keys():
    own = read_study(f"{SHARED}reconstruction: {{epochs: 2, <<: *common}}", "s.yaml").settings
    assert (own.reconstruction.epochs, own.reconstruction.batch_size) == (2, 32)


def test_dotted_keys_mean_what_they_do_on_the_command_line():
    dotted = "embedding.width: {uniform: [1, 2]}\nresources: {embedding.cpus: 2}\nsearch.trials: 3"
    overrides = [
        "embedding.width={uniform: [1, 2]}",
        "resources.embedding.cpus=2",
        "search.trials=3",
    ]
    assert read_study(SHARED + dotted, "s.yaml") == read_study(SHARED, "s.yaml", overrides)
    with pytest.raises(InputError, match=r"gives embedding\.epochs twice"):
        read_study(f"{SHARED}embedding.epochs: 5", "s.yaml")


def test_the_names_in_an_ablation_keep_their_dots():
    factors = read_study(f"{SHARED}ablation.factors.embedding.width: [1, 2]", "s.yaml")
    assert list(factors.variants) == ["width=1", "width=2"]
    named = read_study(SHARED + "ablation: {variants: {v1.0: {}, v1.1: {embedding.width: 2}}}", "s")
    assert list(named.variants) == ["v1.0", "v1.1"]


ALIASES = ",".join(f"&a{n + 1} [{','.join([f'*a{n}'] * 9)}]" for n in range(9))


@pytest.mark.parametrize(
    "text",
    [
        "seed: " + "[" * 5000 + "]" * 5000,
        f"seed: [&a0 x, {ALIASES}]",
        "seed: &again [*again]",
        "# " + "x" * 300_000,
        "rendered: {grid_deg: 0.001}",
        "rendered: {people: 100000, turned_views: 1000}",
    ],
    ids=["deep", "aliases", "circular", "long", "fine grid", "many photos"],
)
def test_what_is_past_a_limit_is_refused(text):
    with pytest.raises(InputError, match=r"limit|should be"):
        read_study(f"data: rendered\n{text}", "s.yaml")


def test_every_whole_number_has_an_upper_limit():
    def unlimited(rule):
        if isinstance(rule, dict) and rule.get("type") == "integer":
            return not {"maximum", "exclusiveMaximum"} & rule.keys()
        inner = rule.get("anyOf", ()) if isinstance(rule, dict) else ()
        return any(map(unlimited, inner))

    models = posetune.schema()["$defs"]
    groups = {name: model.get("properties", {}) for name, model in models.items()}
    found = [f"{m}.{k}" for m in groups for k, v in groups[m].items() if unlimited(v)]
    assert not found
