import logging

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

import dgi
from dgi import DGIError
from dgi.io.images import Images
from dgi.io.sequence_files import read_ts

EXPECTED = {"a": [[1, 2], [3.5, 4], [5, 6]], "b": [[7, 8]]}


def contents(sequences):
    return {n: array.tolist() for n, array in zip(sequences.ids, sequences.arrays, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "id,time,x,y\na,10,5,6\nb,1,7,8\na,1,1,2\na,2,3.5,4\n",
        "Sensor_ID;Date;x;y\r\na;13.01.2024;3,5;4\r\na;02.01.2024;1;2\r\nb;02.01.2024;7;8\r\na;01.02.2024;5;6\r\n",
        "id,Date,Time,x,y\na,2024-01-02,1:00 PM,5,6\na,2024-01-02,9:00 AM,3.5,4\n"
        "b,2024-01-02,9:00 AM,7,8\na,2024-01-01,11:00 PM,1,2\n",
        "id,time,x,y\na,23:59:58,1,2\na,23:59:59,3.5,4\na,00:00:00,5,6\nb,10:00:00,7,8\n",
        "Readings\n\n,series,x,y\n0,a,1,2\n1,a,3.5,4\n2,b,7,8\n3,a,5,6\n",
    ],
)
def test_a_table_with_a_row_for_each_step(write, text):
    sequences = dgi.read_sequences(write("steps.csv", text))
    assert (contents(sequences), sequences.channels) == (EXPECTED, ["x", "y"])


def test_other_containers_give_the_same(write, tmp_path):
    np.savez(tmp_path / "all.npz", **EXPECTED)
    assert contents(dgi.read_sequences(tmp_path / "all.npz")) == EXPECTED
    text = "#note\n@classLabel true up down\n@data\n1,3.5,5:2,4,6:up\n\n7:8:down\n"
    sequences, labels = read_ts(write("all.ts", text))
    assert ([*contents(sequences).values()], labels) == ([*EXPECTED.values()], ["up", "down"])
    frame = pd.DataFrame(EXPECTED["a"], pd.date_range("2024-01-01", periods=3))[::-1]
    assert [*contents(dgi.read_sequences(frame)).values()] == [EXPECTED["a"]]
    (tmp_path / "runs").mkdir()
    write("runs/a.csv", "x,y\n1,2\n3.5,4\n5,6\n")
    write("runs/b.csv", "y,x\n8,7\n")
    assert contents(dgi.read_sequences(tmp_path / "runs")) == {
        f"{k}.csv": v for k, v in EXPECTED.items()
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("s.csv", "id,time,x\na,1,2\na,2,\n", "line 3.*missing"),
        ("s.csv", "unit,time,x\n1,1,2\n2,1,3\n", "line 3.*twice in one series"),
        ("s.csv", "id,time,x\na,1,2\na,2,high\n", "line 3.*'high'.*--exclude"),
        ("s.csv", "id,time,x,label\na,1,2,0\na,2,3,0\n", "'label' may be no measurement"),
        ("s.csv", "t,x\n20.5,1\n19.5,2\n", "line 3.*out of order"),
        ("s.ts", "@data\n1,2:3,4\n1,?:3,4\n", "line 3"),
        ("s.npy", "text", "does not hold arrays"),
        ("s.wav", "RIFF", "s.wav is damaged"),
    ],
)
def test_bad_files_are_named(write, name, text, message):
    with pytest.raises(DGIError, match=message):
        dgi.read_sequences(write(name, text))


def test_a_folder_of_audio(tmp_path, caplog):
    (tmp_path / "more").mkdir()
    soundfile.write(tmp_path / "b.WAV", np.full(400, 0.5), 8000)
    soundfile.write(tmp_path / "more/a.flac", np.full((30, 2), -0.25), 44100)
    for name in ("notes.txt", "._b.WAV"):
        (tmp_path / name).write_text("no audio")
    with caplog.at_level(logging.WARNING):
        clips = dgi.read_sequences(tmp_path)
    assert contents(clips) == {"b.WAV": [[0.5]] * 400, "more/a.flac": [[-0.25] * 2] * 30}
    assert clips.rates == [8000, 44100]
    assert caplog.messages == ["files that are not audio are left out: 'notes.txt'"]
    (tmp_path / "b.WAV").write_bytes((tmp_path / "b.WAV").read_bytes()[:500])
    with pytest.raises(DGIError, match=r"b\.WAV is cut off"):
        dgi.read_sequences(tmp_path)


def test_images_open_as_a_viewer_shows_them(tmp_path):
    turned = Image.new("RGB", (4, 2), "white")
    (exif := turned.getexif())[0x0112] = 6
    turned.save(tmp_path / "a.jpg", exif=exif)
    Image.new("RGBA", (2, 4)).save(tmp_path / "b.png")
    Image.fromarray(np.full((4, 2), 0x8000, np.uint16)).save(tmp_path / "c.png")
    images = Images.at(tmp_path)
    for row, value in enumerate([255, 255, 128]):
        assert np.array_equal(images.open(row), np.full((4, 2, 3), value))


@pytest.mark.parametrize("kept", [0, 10, 100])
def test_a_damaged_image_is_named(pictures, image_model, kept):
    path = pictures / "red/2.png"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(DGIError, match=r"red/2\.png is damaged"):
        dgi.image_vectors(pictures, image_model)


@pytest.mark.parametrize(
    ("name", "kind"), [("a.wav", "RF64"), ("a.au", "AU"), ("a.mp3", "MP3"), ("a.aiff", "AIFF")]
)
def test_half_a_recording_is_refused(tmp_path, name, kind):
    soundfile.write(
        path := tmp_path / name, np.sin(np.arange(40_000) ** 1.3) / 2, 16_000, format=kind
    )
    assert len(dgi.read_sequences(path).arrays[0]) == 40_000
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(DGIError, match="is cut off"):
        dgi.read_sequences(path)
