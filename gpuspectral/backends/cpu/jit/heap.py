"""A binary max-heap of vertices whose keys can change. A queued vertex's record holds its slot in the heap."""

import numpy as np

from gpuspectral.backends.cpu.jit.compiler import float32, inlined, int64, subroutine, uint32, uint64

HEAP_ENTRY = np.dtype([("key", "f4"), ("vertex", "u4")])
UNQUEUED = -1  # the slot of a vertex that has left the heap


@subroutine
def _sift(heap: np.ndarray, length: int, vertices: np.ndarray, slot: int, vertex: int, key: float) -> None:
    """Put ``vertex`` into the vacant ``slot``, and sift it up or down to where its ``key`` belongs."""
    one = uint64(1)
    while True:
        other = (slot - one) >> one
        if slot == 0 or heap[other].key >= key:
            other = slot + slot + one
            if other + one < length:
                other += uint64(heap[other + one].key > heap[other].key)
            if other >= length or heap[other].key <= key:
                break
        heap[slot].key, heap[slot].vertex = heap[other].key, heap[other].vertex
        vertices[heap[slot].vertex].slot = slot
        slot = other
    heap[slot].key, heap[slot].vertex = key, vertex
    vertices[vertex].slot = slot


@inlined
def push(heap: np.ndarray, length: int, vertices: np.ndarray, vertex: int, key: float) -> int:
    """Insert ``vertex``, or change its key, and return the new length."""
    slot = int64(vertices[vertex].slot)
    if slot < 0:
        slot, length = length, length + 1
    _sift(heap, uint64(length), vertices, uint64(slot), uint32(vertex), float32(key))
    return length


@inlined
def pop(heap: np.ndarray, length: int, vertices: np.ndarray) -> tuple[int, float, int]:
    """Remove the top of the heap, and return its vertex, its key and the new length."""
    vertex, key, length = heap[0].vertex, heap[0].key, length - 1
    _sift(heap, uint64(length), vertices, uint64(0), heap[length].vertex, heap[length].key)
    vertices[vertex].slot = UNQUEUED
    return vertex, key, length


@inlined
def clear(heap: np.ndarray, length: int, vertices: np.ndarray) -> None:
    for slot in range(length):
        vertices[heap[slot].vertex].slot = UNQUEUED
