"""Letting ONNX Runtime read an exported model's large matrices straight from the file.

As it loads, ONNX Runtime packs each matrix: it rearranges the values for fast products. A matrix
that is stored inside the model is first copied twice, which is slow. One that is stored in another
file is not. So we hand over a model without its large matrices. In their place are references to
where they lie in the .onnx file.

The onnx package would make the same copies, so this module reads the file's format itself. That
format is Protocol Buffers: a run of numbered fields, each of which may hold further fields.
"""

from collections.abc import Iterator
from io import SEEK_END
from pathlib import Path
from typing import BinaryIO, NamedTuple

MIN_BYTES = 100_000

# The fields' numbers in onnx.proto.
MODEL_GRAPH = 7
GRAPH_NODE, GRAPH_INITIALIZER = 1, 5
NODE_INPUT, NODE_OPERATOR = 1, 4
TENSOR_TYPE, TENSOR_NAME, TENSOR_BYTES, TENSOR_EXTERNAL, TENSOR_LOCATION = 2, 8, 9, 13, 14
ENTRY_KEY, ENTRY_VALUE = 1, 2
# The values of TENSOR_TYPE and TENSOR_LOCATION that we need.
FLOAT32, EXTERNAL = b"\x01", b"\x01"
# The ways in which a field is written: as a number, with a length, or in a fixed count of bytes.
NUMBER, WITH_LENGTH, FIXED_SIZES = 0, 2, {1: 8, 5: 4}


class Field(NamedTuple):
    """Its header lies from `head` to `start` in the file, and its value from there to `stop`."""

    file: BinaryIO
    number: int
    head: int
    start: int
    stop: int

    def value(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.stop - self.start)

    def unchanged(self) -> bytes:
        return self._replace(start=self.head).value()

    def parts(self) -> Iterator["Field"]:
        head = self.start
        while head < self.stop:
            self.file.seek(head)
            number, kind = divmod(_read_number(self.file), 8)
            start = self.file.tell()
            if kind == NUMBER:
                _read_number(self.file)
                stop = self.file.tell()
            elif kind == WITH_LENGTH:
                length, start = _read_number(self.file), self.file.tell()
                stop = start + length
            else:
                stop = start + FIXED_SIZES[kind]
            if stop > self.stop:
                raise EOFError
            yield Field(self.file, number, head, start, stop)
            head = stop


def without_matrices(path: Path) -> bytes | Path:
    """Return the model with references for its large matrices. If it has none, return `path`."""
    with path.open("rb") as file:
        model = list(Field(file, 0, 0, 0, file.seek(0, SEEK_END)).parts())
        (graph,) = (list(part.parts()) for part in model if part.number == MODEL_GRAPH)
        packed = _packed_inputs([part for part in graph if part.number == GRAPH_NODE])
        references = {
            part: _reference(part, path.name)
            for part in graph
            if part.number == GRAPH_INITIALIZER and _is_large_matrix(part, packed)
        }
        if not references:
            return path
        rest = [part.unchanged() for part in model if part.number != MODEL_GRAPH]
        pieces = [references.get(part) or part.unchanged() for part in graph]
    return b"".join([*rest, _header(MODEL_GRAPH, sum(map(len, pieces))), *pieces])


def _packed_inputs(nodes: list[Field]) -> set[bytes]:
    """Name the values that are only ever the right side of a product.

    ONNX Runtime packs these as it loads. It would keep reading any other weight from the file,
    and a running service would then go wrong if someone copied a new model over that file.
    """
    right_sides: set[bytes] = set()
    others: set[bytes] = set()
    for node in nodes:
        parts = list(node.parts())
        is_product = any(p.number == NODE_OPERATOR and p.value() == b"MatMul" for p in parts)
        for place, name in enumerate(p.value() for p in parts if p.number == NODE_INPUT):
            (right_sides if is_product and place == 1 else others).add(name)
    return right_sides - others


def _is_large_matrix(tensor: Field, packed: set[bytes]) -> bool:
    parts = {part.number: part for part in tensor.parts()}
    return (
        tensor.stop - tensor.start >= MIN_BYTES
        and TENSOR_BYTES in parts
        and parts[TENSOR_TYPE].value() == FLOAT32  # other types are not packed on every CPU
        and parts[TENSOR_NAME].value() in packed
    )


def _reference(tensor: Field, location: str) -> bytes:
    (values,) = (part for part in tensor.parts() if part.number == TENSOR_BYTES)
    kept = [part.unchanged() for part in tensor.parts() if part.number != TENSOR_BYTES]
    place = {"location": location, "offset": values.start, "length": values.stop - values.start}
    for key, value in place.items():
        entry = _encoded(ENTRY_KEY, key.encode()) + _encoded(ENTRY_VALUE, str(value).encode())
        kept.append(_encoded(TENSOR_EXTERNAL, entry))
    kept.append(_number(8 * TENSOR_LOCATION + NUMBER) + EXTERNAL)
    return _encoded(GRAPH_INITIALIZER, b"".join(kept))


def _encoded(number: int, value: bytes) -> bytes:
    return _header(number, len(value)) + value


def _header(number: int, length: int) -> bytes:
    return _number(8 * number + WITH_LENGTH) + _number(length)


def _number(value: int) -> bytes:
    """Seven bits per byte, the lowest first. The eighth bit says that another byte follows."""
    rest, low = divmod(value, 128)
    return bytes([low + 128]) + _number(rest) if rest else bytes([low])


def _read_number(file: BinaryIO) -> int:
    (byte,) = file.read(1)
    return byte - 128 + 128 * _read_number(file) if byte >= 128 else byte
