import json
import shutil

PAGE = "adapt.md"


def test_a_folder_of_photos_and_a_recogniser_give_a_model_and_its_gain(reader, assets):
    photos = list(assets.glob("data/london/*/*.jpg"))
    for person in sorted({photo.name[:3] for photo in photos})[:14]:
        (folder := reader.named("photos/") / person).mkdir(parents=True)
        for photo in photos:
            if photo.name.startswith(person):
                shutil.copy(photo, folder)
    shutil.copy(assets / "models/yunet.onnx", reader.named("yunet.onnx"))
    shutil.copy(assets / "models/mobilefacenet.onnx", reader.named("recogniser.onnx"))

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
