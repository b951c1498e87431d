import json

PAGE = "adapt.md"


def test_a_folder_of_photos_and_a_recogniser_give_a_model_and_its_gain(reader, bring_photos):
    bring_photos(14)
    reader.run(reader.next())
    printed = reader.run(reader.next()).stdout
    report = reader.named("runs/studies/short/report.html")
    results = json.loads(report.with_name("results.json").read_text())
    assert results["conclusion"] in printed
    assert "With sharp probes" in results["conclusion"]
    assert results["sharp"]["models"]["embedding"]["mean"]["rank1"] > 0.9
    assert reader.named("runs/studies/short/model.onnx").is_file()
    assert "short" in reader.run(reader.next()).stdout
    assert not reader.commands
