"""A file as a series of parsed blocks, so that its text is never in memory at once."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
from scipy import sparse

from gbranknet.arrays import Bytes, Floats, Ids, Ints
from gbranknet.errors import DataError
from gbranknet.io.svmlight import scanner
from gbranknet.jit.threads import map_ahead

BLOCK_BYTES = 2**20
MAX_LINE_BYTES = 2**28


@dataclass
class Block:
    """Column i of `features` is the feature numbered i. A row without a query id has None."""

    labels: Floats
    qid: Ids
    doc_id: Ids | None
    features: sparse.csr_matrix
    lowest_index: int
    lines: Ints
    line_count: int
    byte_count: int


class LineFault(Exception):
    """What is wrong with a line, which is counted from its block's first."""

    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


def read_blocks(stream: IO[bytes], threads: int) -> Iterator[Block]:
    """The blocks of `stream`, parsed in parallel, with `lines` counted from the file's first."""
    first_line = 1
    try:
        for block in map_ahead(_parse, _whole_lines(stream), threads):
            block.lines += first_line
            first_line += block.line_count
            yield block
    except LineFault as fault:
        raise DataError(f"line {first_line + fault.line}: {fault.cause}") from None


def _whole_lines(stream: IO[bytes]) -> Iterator[Bytes]:
    rest = b""
    while len(rest) <= MAX_LINE_BYTES:
        buffer = bytearray(len(rest) + max(BLOCK_BYTES, len(rest)))
        buffer[: len(rest)] = rest
        filled = len(rest) + stream.readinto(memoryview(buffer)[len(rest) :])  # type: ignore[attr-defined]
        if filled == len(rest):
            break
        # A final CR may be half of a CRLF, so it waits for the next block.
        last_feed = buffer.rfind(b"\n", 0, filled)
        cut = max(last_feed, buffer.rfind(b"\r", last_feed + 1, filled - 1)) + 1
        rest = bytes(buffer[cut:filled])
        if cut:
            yield np.frombuffer(buffer, np.uint8, cut)
    if rest:
        yield np.frombuffer(bytearray(rest + b"\n"), np.uint8)


def _parse(text: Bytes) -> Block:
    most_rows, most_entries = scanner.count_marks(text)
    if most_rows == 1 and len(text) > MAX_LINE_BYTES:
        raise LineFault(0, f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
    labels, table = np.empty(most_rows), np.empty((most_rows, 3), np.int64)
    indices, values = np.empty(most_entries, np.int32), np.empty(most_entries)
    query_text, doc_text = np.empty_like(text), np.empty_like(text)
    fault, offset, line, rows, query_bytes, doc_bytes, rising = scanner.scan(
        text, labels, table, indices, values, query_text, doc_text
    )
    if fault:
        raise LineFault(line, _describe(fault, text[offset : offset + 200].tobytes()))

    lines, query, ends = table[:rows].T
    starts = np.concatenate([[0], ends]).astype(np.int32)
    indices, values = indices[: starts[-1]], values[: starts[-1]]
    features = sparse.csr_matrix((values, indices, starts), (rows, indices.max(initial=0) + 1))
    if not rising:
        _refuse_repeats(features, lines)
    return Block(
        labels[:rows].copy(),
        np.array([*_ids(query_text[:query_bytes]), None], object)[query],
        np.array(_ids(doc_text[:doc_bytes]), object) if doc_bytes > rows else None,
        features,
        int(indices.min(initial=1)),
        lines.copy(),
        line,
        len(text),
    )


def _ids(text: Bytes) -> list[str]:
    return text.tobytes().decode(errors="backslashreplace").split("\n")[:-1]


def _refuse_repeats(features: sparse.csr_matrix, lines: Ints) -> None:
    features.sort_indices()
    rows = np.repeat(np.arange(len(lines)), np.diff(features.indptr))
    repeats = np.flatnonzero((np.diff(features.indices) == 0) & (np.diff(rows) == 0))
    if len(repeats):
        index = features.indices[repeats[0]]
        raise LineFault(lines[rows[repeats[0]]], f"feature {index} appears twice")


def _describe(fault: int, text: bytes) -> str:
    if b"\0" in text:
        return "this is not plain text. Save it as UTF-8; a compressed file needs its usual suffix"
    token = re.split(r"[ \t\r\n#]", text.decode(errors="replace"))[0][:60]
    index, _, value = token.partition(":")
    if fault == scanner.BAD_LABEL:
        hint = "; for a table, give `file_format='csv'`" if b":" not in text else ""
        return f"a row starts with its label, but {token!r} is not a number{hint}"
    if fault == scanner.BAD_QID:
        return f"{token!r} is the row's second query id" if value else "the query id is empty"
    if fault == scanner.HUGE_INDEX:
        return f"the feature index {index} is above the limit of {scanner.MAX_INDEX:,}"
    if fault == scanner.BAD_VALUE and not value:
        return f"feature {index} has no value; is the file cut short?"
    if fault == scanner.BAD_VALUE:
        hint = "; write decimals with a point" if re.fullmatch(r"[-+]?\d+,\d+", value) else ""
        return f"the value {value!r} of feature {index} is not a number{hint}"
    return f"expected index:value, qid:id or a # comment, but found {token!r}"
