import json

PAGE = "enrolment.md"


def test_a_folder_of_photos_and_a_recogniser_give_the_poses_to_enrol(reader, bring_photos):
    bring_photos(12)
    assert "Pose estimated: 120." in reader.run(reader.next()).stdout
    assert "Leaks: none." in reader.run(reader.next()).stdout
    assert reader.named("faces-sheet.png").is_file()

    reader.run(reader.next())
    printed = reader.run(reader.next()).stdout
    report = reader.named("runs/studies/enrol/report.html")
    results = json.loads(report.with_name("results.json").read_text())
    assert results["conclusion"] in printed
    assert report.is_file()
    for gallery in (results["gallery"], results["gallery_with_mirrors"]):
        everything = gallery["frontier"][-1]
        assert {pose["yaw_deg"] for pose in everything["poses"]} == {-90, -45, 0, 45, 90}
        assert everything["rank1"] > 0.7  # Chance is one in twelve.
    assert not reader.commands
