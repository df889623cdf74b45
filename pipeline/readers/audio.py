"""Reading an audio file as mono samples. The format is recognised from the file's content.

libsndfile decodes most formats. FFmpeg decodes the rest, such as M4A, and the files whose header
gives no length, which libsndfile would refuse or cut short.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from pipeline.errors import UnusableFileError

MIN_SAMPLE_RATE = 2000

# FFmpeg can also open playlists, which would make it read other files and web addresses.
_FFMPEG_FORMATS = "mov,aac,asf,amr,matroska,mp3,flac,wav,caf,ogg"
# libsndfile opens a cut-off file without an error, and only mentions the shortfall in its log.
_SHORTFALL_IN_BYTES = re.compile(
    r"^ *(?:data|SSND|Data Size|riff) +: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_RF64_LENGTH = re.compile(r"from 'ds64' chunk of (\d+)")
_NIST_LENGTH = re.compile(rb"sample_count -i (\d+)")
# A recorder that does not know the final size writes 0, or a placeholder at least this large.
_PLACEHOLDER_BYTES = 0x7FFF0000
_UNKNOWN_FRAMES = 2**63 - 1
# Decoders of MP3 and AAC disagree about the padding at both ends, by up to this many samples.
_CODEC_PADDING = 4096
# A phone marks a pause with frames this short, which FFmpeg does not decode.
_AMR_PAUSE_BYTES, _AMR_FRAMES_PER_SECOND = 6, 50


@dataclass
class Clip:
    """The start of a recording."""

    samples: np.ndarray  # mono, float64, full scale at 1
    rate: int
    shortened: bool  # whether the recording goes on after these samples

    @property
    def facts(self) -> dict[str, int]:
        """What the extract stage needs for its warnings about mixed rates and long recordings."""
        return {"rate": self.rate, "shortened": self.shortened}


def read_audio(path: Path, max_seconds: float, sample_rate: int | None = None) -> Clip:
    """Read at most `max_seconds`, so that memory does not depend on the recording's length."""
    try:
        clip = _decode(path, max_seconds)
    except (UnusableFileError, MemoryError):
        raise
    except Exception as error:  # Decoders raise many types, and one bad file must not end a run.
        cause = getattr(error, "error_string", None) or getattr(error, "strerror", None) or error
        raise UnusableFileError(f"not readable as audio: {cause}") from None
    _check_signal(clip.samples, clip.rate)
    if sample_rate and sample_rate != clip.rate:
        # The resampler returns nothing for a clip of a few samples.
        padded = np.pad(clip.samples, (0, max(0, 64 - len(clip.samples))))
        return Clip(soxr.resample(padded, clip.rate, sample_rate), sample_rate, clip.shortened)
    return clip


def _decode(path: Path, max_seconds: float) -> Clip:
    if (file := _open_with_libsndfile(path)) is None:
        return _decode_with_ffmpeg(path, max_seconds)
    with file:
        if file.format != "OGG" and file.frames in (0, _UNKNOWN_FRAMES):
            return _decode_with_ffmpeg(path, max_seconds)
        _check_size_in_header(file, path)
        limit = int(max_seconds * file.samplerate)
        n_wanted = min(limit, file.frames)
        samples = _mono(file.read(n_wanted, always_2d=True))
        clip = Clip(samples, file.samplerate, file.frames > limit and len(samples) == limit)
        if file.format != "MP3" or clip.shortened:
            return clip
    if _has_xing_header(path):
        _check_length(len(samples), n_wanted, _CODEC_PADDING)
        return clip
    # libsndfile estimated the length from the first frame's bit rate, and stopped there.
    whole = _decode_with_ffmpeg(path, max_seconds)
    return whole if len(samples) == n_wanted < len(whole.samples) else clip


def _nameless(path: Path) -> int:
    """A file descriptor. Given a name, both decoders would trust its extension."""
    return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))


def _open_with_libsndfile(path: Path) -> soundfile.SoundFile | None:
    with suppress(soundfile.LibsndfileError):
        return soundfile.SoundFile(_nameless(path))  # which closes it, also if it fails
    # libsndfile needs the extension to find an MP3's first frame behind stray bytes.
    with _open_with_ffmpeg(path) as container, suppress(soundfile.LibsndfileError):
        if container.format.name == "mp3" and path.suffix.lower() == ".mp3":
            return soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path)
    return None


@contextmanager
def _open_with_ffmpeg(path: Path) -> Iterator[Any]:
    import av

    options = {"format_whitelist": _FFMPEG_FORMATS}
    with (
        open(_nameless(path), "rb") as file,
        av.open(file, "r", container_options=options, metadata_errors="replace") as container,
    ):
        yield container


def _frames(container: Any, stream: Any) -> Iterator[Any]:
    import av

    packets = container.demux(stream)
    for packet in packets:
        try:
            yield from packet.decode()
        except av.FFmpegError:
            if stream.codec_context.name.startswith("amr") and packet.size <= _AMR_PAUSE_BYTES:
                pause = np.zeros((1, stream.rate // _AMR_FRAMES_PER_SECOND), np.float32)
                frame = av.AudioFrame.from_ndarray(pause, stream.format.name, "mono")
                frame.sample_rate = stream.rate
                yield frame
            # A recorder that is stopped leaves half a frame at the end of raw AAC.
            elif container.format.name != "aac" or any(later.size for later in packets):
                raise


def _decode_with_ffmpeg(path: Path, max_seconds: float) -> Clip:
    import av

    with _open_with_ffmpeg(path) as container:
        if not container.streams.audio:
            raise UnusableFileError("has no audio track")
        stream, to_float = container.streams.audio[0], av.AudioResampler(format="dbl")
        blocks, n_samples, rate = [np.zeros(0)], 0, stream.rate
        for frame in (new for old in _frames(container, stream) for new in to_float.resample(old)):
            blocks.append(_mono(frame.to_ndarray().reshape(frame.samples, -1)))
            n_samples, rate = n_samples + frame.samples, frame.sample_rate
            if n_samples > (limit := int(max_seconds * rate)):
                return Clip(np.concatenate(blocks)[:limit], rate, shortened=True)
        # Of these containers only MP4 stores its duration exactly; FFmpeg estimates the others.
        if "mp4" in container.format.name and stream.duration and stream.time_base:
            _check_length(n_samples, int(stream.duration * stream.time_base * rate), _CODEC_PADDING)
    return Clip(np.concatenate(blocks), rate, shortened=False)


def _mono(channels: np.ndarray) -> np.ndarray:
    return channels[:, 0] if channels.shape[1] == 1 else channels.mean(axis=1)


def _has_xing_header(path: Path) -> bool:
    """Whether an MP3 file states its length, in a first frame that is marked Xing or Info."""
    with path.open("rb") as file:
        start = file.read(10)
        if start.startswith(b"ID3"):  # Skip the tags. Their size has seven bits per byte.
            file.seek(sum(byte << 7 * i for i, byte in enumerate(start[:5:-1])), os.SEEK_CUR)
        return re.search(b"Xing|Info", file.read(64)) is not None


def _check_size_in_header(file: soundfile.SoundFile, path: Path) -> None:
    """Refuse an uncompressed file that holds less audio than its header states."""
    log = file.extra_info
    if "should be" in log and (sizes := _SHORTFALL_IN_BYTES.search(log)):
        stated, present = map(int, sizes.groups())
        if present + 8 < stated < _PLACEHOLDER_BYTES:
            raise UnusableFileError(f"truncated: {present:,} of {stated:,} bytes of audio")
    if file.format == "RF64" and (frames := _RF64_LENGTH.search(log)):
        _check_length(file.frames, int(frames[1]))
    if file.format == "NIST":
        with path.open("rb") as raw:
            count = _NIST_LENGTH.search(raw.read(1024))
        # Some programs count the samples of one channel, and others those of all channels.
        if count and int(count[1]) != file.frames * file.channels:
            _check_length(file.frames, int(count[1]))


def _check_length(present: int, stated: int, tolerance: int = 0) -> None:
    if present + tolerance < stated:
        raise UnusableFileError(f"truncated: {present:,} of {stated:,} samples")


def _check_signal(samples: np.ndarray, rate: int) -> None:
    if len(samples) == 0:
        raise UnusableFileError("holds no samples")
    if rate < MIN_SAMPLE_RATE:
        raise UnusableFileError(f"the sample rate, {rate} Hz, is below {MIN_SAMPLE_RATE} Hz")
    low, high = samples.min(), samples.max()
    if not np.isfinite(high - low):
        raise UnusableFileError("holds samples that are not finite numbers")
    if low == high and (len(samples) > 1 or high == 0):
        raise UnusableFileError("silence")
