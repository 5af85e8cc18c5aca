"""Zeroes the unused middle of the database's pages, where deleted text can outlive `secure_delete`.

When SQLite moves rows to a neighbouring page, it leaves their old bytes in what its file format calls the unallocated
region (https://sqlite.org/fileformat2.html#b_tree_pages). Its only remedy is VACUUM, which rewrites the whole store and
needs twice its size in free space. SQLite gives that region no meaning, so a write that is cut off harms nothing.
"""

import os
import sqlite3
import struct

_INTERIOR, _LEAF = (2, 5), (10, 13)
# The kind, the first free block, the number of cells and the start of their content.
_HEADER = struct.Struct(">BHHH")
_INTERIOR_HEADER_BYTES, _LEAF_HEADER_BYTES = 12, 8


def zero_gaps(db: sqlite3.Connection, descriptor: int) -> None:
    """The caller has the write lock, and the write-ahead log is empty, so the file is whole and cannot change."""
    (size,) = db.execute("PRAGMA page_size").fetchone()
    waiting = [root for (root,) in db.execute("SELECT rootpage FROM sqlite_master WHERE rootpage")]
    seen, changed = set(), False
    while waiting:
        number = waiting.pop()
        if number < 2 or number in seen or len(page := os.pread(descriptor, size, (number - 1) * size)) < size:
            raise _damaged(number)
        seen.add(number)
        try:
            start, end, children = _layout(page)
        except (ValueError, struct.error):
            raise _damaged(number) from None
        waiting += children
        if page[start:end] != (zeros := bytes(end - start)):
            os.pwrite(descriptor, zeros, (number - 1) * size + start)
            changed = True
    if changed:
        os.fsync(descriptor)
    # A cached page would bring its old bytes back. Other processes drop theirs when they see the caller's commit.
    db.execute("PRAGMA shrink_memory")


def _layout(page: bytes) -> tuple[int, int, list[int]]:
    """Where a b-tree page's gap starts and ends, and its children. Nothing is zeroed in one that looks wrong."""
    kind, free_block, count, end = _HEADER.unpack_from(page)
    header = _INTERIOR_HEADER_BYTES if kind in _INTERIOR else _LEAF_HEADER_BYTES
    cells, start, end = struct.unpack_from(f">{count}H", page, header), header + 2 * count, end or 65536
    if kind not in _INTERIOR + _LEAF or not start <= end <= min((*cells, free_block or len(page), len(page))):
        raise ValueError
    # Each cell begins with a child's number, and the header ends with the last child's.
    children = (*cells, _LEAF_HEADER_BYTES) if kind in _INTERIOR else ()
    return start, end, [int.from_bytes(page[at : at + 4]) for at in children]


def _damaged(number: int) -> sqlite3.DatabaseError:
    error = sqlite3.DatabaseError(f"page {number} is damaged")
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error
