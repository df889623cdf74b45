import av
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


@pytest.mark.parametrize("size", [b"\xff" * 4, bytes(4)])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24"])
def test_a_streamed_wav_without_its_length_is_read(tmp_path, size, subtype):
    path = write_clip(tmp_path / "a.wav", np.column_stack([tone(), tone(90)]), subtype=subtype)
    whole, expected = path.read_bytes(), read_audio(path, 20).samples
    path.write_bytes(whole[:4] + size + whole[8:40] + size + whole[44:])
    np.testing.assert_array_equal(read_audio(path, 20).samples, expected)


def test_only_the_start_of_a_long_recording_is_read(tmp_path):
    minute = tone(seconds=60)
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 8000, 1, "PCM_U8") as file:
        for _ in range(60):
            file.write(minute)
    clip = read_audio(tmp_path / "long.wav", 20)
    assert (len(clip.samples), clip.shortened) == (160_000, True)


def encode(path, codec, samples, rate=16_000, **options):
    """Write with FFmpeg; `samples` has a row per channel."""
    layout = "mono" if len(samples) == 1 else "stereo"
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        stream.bit_rate = 48_000 if rate > 8000 else 12_200
        frame = av.AudioFrame.from_ndarray(np.float32(samples), format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "aac"), ("a.m4a", "alac"), ("a.aac", "aac"), ("a.wma", "wmav2")]
)
def test_what_phones_record_is_read_whatever_its_name(tmp_path, name, codec):
    channels = [tone(200, 2, 16_000), np.zeros(32_000)]
    path = encode(tmp_path / name, codec, channels)
    clip = read_audio(path, 20)
    assert (clip.rate, clip.shortened) == (16_000, False)
    assert clip.samples.std() == pytest.approx(channels[0].std() / 2, rel=0.05)
    for other_name in ("upload", "wrong.mp3"):
        path = path.rename(tmp_path / other_name)
        start = read_audio(path, 1)
        assert start.shortened
        np.testing.assert_array_equal(start.samples, clip.samples[:16_000])


def test_a_flac_of_unknown_length_is_read(tmp_path):
    path = write_clip(tmp_path / "a.flac")
    content, expected = bytearray(path.read_bytes()), read_audio(path, 20).samples
    content[22:26] = bytes(4)
    path.write_bytes(content)
    np.testing.assert_array_equal(read_audio(path, 20).samples, expected)


@pytest.mark.parametrize("noise_first", [True, False])
def test_a_variable_rate_mp3_without_a_xing_header_is_read_whole(tmp_path, noise_first):
    parts = [tone(200, 1, 16_000, noise=0.2), 0.1 * np.sin(np.arange(80_000) / 9)]
    path = write_clip(
        tmp_path / "a.mp3", np.concatenate(parts[:: 1 if noise_first else -1]), 16_000
    )
    whole = path.read_bytes()
    path.write_bytes(whole[whole.index(whole[:2], 100) :])
    clip = read_audio(path, 7)
    assert (len(clip.samples), clip.shortened) == (pytest.approx(96_000, abs=2000), False)
    assert read_audio(path, 3).shortened


@pytest.mark.parametrize("xing", ["0", "1"])
def test_a_constant_rate_mp3_gives_libsndfiles_samples(tmp_path, xing):
    path = encode(tmp_path / "a.mp3", "libmp3lame", [tone(200, 2, 16_000)], write_xing=xing)
    np.testing.assert_allclose(read_audio(path, 20).samples, soundfile.read(path)[0], atol=1e-6)


@pytest.mark.parametrize("kind", ["RF64", "NIST", "W64", "AU", "AIFF", "FLAC", "MP3", "M4A"])
def test_every_format_that_states_its_length_is_checked_against_it(tmp_path, kind):
    samples = np.column_stack([tone(200, 3), tone(300, 3)])
    if kind == "M4A":
        path = encode(tmp_path / "a.m4a", "aac", samples.T.copy(), movflags="faststart")
    else:
        path = write_clip(tmp_path / "a", samples, format=kind)
    assert len(read_audio(path, 20).samples) >= 24_000
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(UnusableFileError, match=r"truncated|not readable"):
        read_audio(path, 20)


def test_a_playlist_is_not_followed(tmp_path):
    write_clip(tmp_path / "b.wav")
    (tmp_path / "a.m4a").write_text("ffconcat version 1.0\nfile b.wav\n")
    with pytest.raises(UnusableFileError, match="not readable"):
        read_audio(tmp_path / "a.m4a", 20)


def test_the_content_decides_the_format(tmp_path):
    path = encode(tmp_path / "a.aac", "aac", [tone(200, 2, 16_000)])
    expected = read_audio(path, 20).samples
    for suffix in (".mp3", ".au", ".raw", ".wav"):
        path = path.rename(path.with_suffix(suffix))
        np.testing.assert_array_equal(read_audio(path, 20).samples, expected)


@pytest.mark.parametrize("suffix", [".au", ".mp3", ".aac", ".amr", ".gsm", ".vox"])
def test_a_web_page_is_no_audio_under_any_name(tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").write_text("<html>" + "<p>Not found</p>" * 500)
    with pytest.raises(UnusableFileError, match="not readable"):
        read_audio(path, 20)


def test_an_mp3_behind_stray_bytes_keeps_libsndfiles_samples(tmp_path):
    path = encode(tmp_path / "a.mp3", "libmp3lame", [tone(200, 2, 16_000)], id3v2_version="0")
    path.write_bytes(bytes(50) + path.read_bytes())
    np.testing.assert_allclose(
        read_audio(path, 1).samples, soundfile.read(path)[0][:16_000], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.caf", "adpcm_ima_qt"),
        ("a.caf", "alac"),
        ("a.oga", "flac"),
        ("a.webm", "libopus"),
        ("a.mp4", "aac"),
        ("a.3gp", "aac"),
    ],
)
def test_containers_that_libsndfile_lacks(tmp_path, name, codec):
    samples = tone(200, 2, 16_000)
    clip = read_audio(encode(tmp_path / name, codec, [samples]), 20, 16_000)
    assert len(clip.samples) == pytest.approx(32_000, rel=0.05)
    assert clip.samples.std() == pytest.approx(samples.std(), rel=0.05)


def test_raw_aac_is_read_up_to_a_cut(tmp_path):
    path = encode(tmp_path / "a.aac", "aac", [tone(200, 2, 16_000)])
    whole, expected = path.read_bytes(), read_audio(path, 20).samples
    path.write_bytes(whole[: len(whole) * 2 // 3])
    samples = read_audio(path, 20).samples
    assert len(samples) > 16_000
    np.testing.assert_array_equal(samples, expected[: len(samples)])


def test_a_pause_in_amr_is_silence(tmp_path):
    rng = np.random.default_rng(0)
    speech = b"".join(b"\x3c" + rng.bytes(31) for _ in range(10))
    (path := tmp_path / "a.amr").write_bytes(
        b"#!AMR\n" + speech + b"\x44" + bytes(5) + b"\x7c" * 4 + speech
    )
    samples = read_audio(path, 20).samples
    assert len(samples) == 25 * 160 and not samples[1600:2400].any() and samples[2400:].any()
