import numpy as np
import pytest
import soundfile

from pipeline.errors import UnusableFileError
from pipeline.readers.audio import read_audio
from tests.support import tone, write_clip


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.wav", s) for s in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT")]
    + [("a.flac", None), ("a.ogg", None), ("a.mp3", None), ("楷 $x.WAV", None)],
)
def test_every_format_is_decoded_to_one_scale(tmp_path, name, subtype):
    samples = tone(rate=16_000)
    clip = read_audio(write_clip(tmp_path / name, samples, 16_000, subtype=subtype), 20)
    assert clip.rate == 16_000
    assert clip.samples.std() == pytest.approx(samples.std(), rel=0.05)
    assert abs(clip.samples.mean()) < 0.01


def test_channels_are_averaged(tmp_path):
    path = write_clip(tmp_path / "a.wav", np.column_stack([tone(100), tone(300)]), subtype="DOUBLE")
    np.testing.assert_allclose(read_audio(path, 20).samples, (tone(100) + tone(300)) / 2)


def test_resampling_keeps_the_pitch(tmp_path):
    clip = read_audio(write_clip(tmp_path / "a.wav", tone(200, 1, 44_100), 44_100), 20, 8000)
    assert (clip.rate, np.abs(np.fft.rfft(clip.samples)).argmax()) == (8000, 200)


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (np.zeros(900), "silence"),
        (np.full(900, 0.1), "silence"),
        (np.zeros(0), "no samples"),
        (np.array([0.1, np.nan]), "not finite"),
    ],
)
def test_a_clip_without_sound_has_a_reason(tmp_path, samples, reason):
    with pytest.raises(UnusableFileError, match=reason):
        read_audio(write_clip(tmp_path / "a.wav", samples, subtype="FLOAT"), 20)


@pytest.mark.parametrize(("kept_bytes", "reason"), [(0, "not readable"), (3000, "truncated")])
def test_a_cut_off_file_has_a_reason(tmp_path, kept_bytes, reason):
    path = write_clip(tmp_path / "a.wav")
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(UnusableFileError, match=reason):
        read_audio(path, 20)


def test_a_streamed_wav_without_its_length_is_read(tmp_path):
    path = write_clip(tmp_path / "a.wav")
    whole = path.read_bytes()
    path.write_bytes(whole[:40] + b"\xff" * 4 + whole[44:])
    assert len(read_audio(path, 20).samples) == 3200


def test_only_the_start_of_a_long_recording_is_read(tmp_path):
    minute = tone(seconds=60)
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 8000, 1, "PCM_U8") as file:
        for _ in range(60):
            file.write(minute)
    clip = read_audio(tmp_path / "long.wav", 20)
    assert (len(clip.samples), clip.shortened) == (160_000, True)
