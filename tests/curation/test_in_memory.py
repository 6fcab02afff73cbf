"""Pictures that a program gives as a list."""

import pandas as pd
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

import ncdbench


def test_a_list_of_paths_is_exported_by_its_run_until_a_file_changes(discover, desk_of, flat, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitude: (52.0, 0.0, 0.0), GPS.GPSLongitude: (1.0, 0.0, 0.0)})
    exif.get_ifd(IFD.GPSInfo).update({GPS.GPSLatitudeRef: "N", GPS.GPSLongitudeRef: "E"})
    exif[Base.Model] = "Leica"
    Image.open(flat / "r000.png").save(flat / "r000.png", exif=exif)
    desk = desk_of(discover(sorted(flat.iterdir())))
    desk.editor.name(desk.names()[str(flat / "r000.png")], "red")
    assert ncdbench.export(desk.run, tmp_path / "out") == 36
    assert {path.resolve() for path in tmp_path.glob("out/red/*")} == set(flat.glob("r*"))
    assert "latitude" in desk.collection.table() and "latitude" not in (tmp_path / "out/collection.csv").read_text()
    Image.open(flat / "g000.png").save(flat / "r001.png")
    with pytest.raises(ncdbench.UserError, match="files have changed"):
        ncdbench.export(desk.run, tmp_path / "out")


def test_work_goes_on_in_a_run_with_more_labels_and_pictures_in_another_order(discover, desk_of, flat):
    pictures = [Image.open(path) for path in sorted(flat.iterdir())]  # blue, green, red
    desk = desk_of(discover(pictures[:34]))
    desk.editor.name(desk.names()["0"], "blue")
    desk.editor.junk([1])
    later = desk_of(discover(pictures[::-1], labels={20: "green"}))
    names = list(later.names().values())[::-1]
    assert names[:12] == ["blue", "junk", *["blue"] * 10] and names[15] == "green"
    assert set(names[24:]) == {desk.names()["30"]}
    assert desk_of({"run": later.run}).names() == later.names()


def test_a_frames_own_place_stays_and_a_lost_file_leaves_the_table_readable(discover, flat):
    frame = pd.DataFrame({"image": sorted(map(str, flat.iterdir())), "label": "", "latitude": "52.5"})
    run = discover(frame)["run"]
    assert set(ncdbench.collection(run).table()["latitude"]) == {"52.5"}
    (flat / "r000.png").unlink()
    assert len(ncdbench.collection(run).table()) == 36
