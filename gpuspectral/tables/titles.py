"""Inferring the role of a column from the words in its title."""

import re
from collections.abc import Sequence

SOURCES = {"source", "src", "from", "origin", "start", "sender", "parent"}
TARGETS = {"target", "dst", "dest", "destination", "to", "tgt", "trg", "end", "receiver", "recipient", "child"}
# These suffixes mark a pair of endpoint columns whose titles are otherwise equal, such as node1 and node2.
TWIN_MARKS = (("1", "2"), ("a", "b"), ("u", "v"), ("i", "j"))
# These words name kinds of vertices. A first row with two of them is taken for a header and not for an edge.
ROLES = {"person", "friend", "user", "follower", "followee", "manager", "employee", "author", "actor", "parent", "item"}
ROLES |= {"head", "tail", "citing", "cited", "subject", "object", "gene", "protein", "word", "u", "v", "i", "j"}
WEIGHTS = {"weight", "weights", "w", "wt", "wgt"}
TIMES = {"time", "timestamp", "ts", "date", "datetime", "year", "month", "day", "created", "updated", "epoch"}
IDS = {"id", "ids", "uid", "uuid", "key", "name", "names", "vertex", "node"}
INDICES = {"", "index", "idx", "unnamed", "row", "no", "nr"}
CLASSES = {"label", "labels", "class", "cluster", "target", "group", "category", "part", "type"}
SUMMARIES = {"total", "totals", "sum", "mean", "average"}


def split_words(title: str) -> list[str]:
    """The words of a title, in lower case.

    >>> split_words("FromNodeId"), split_words("protein_1")
    (['from', 'node', 'id'], ['protein', '1'])
    """
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()) or [""]


def has_word_from(title: str, vocabulary: set[str]) -> bool:
    """Whether any word of ``title`` is in ``vocabulary``."""
    return not vocabulary.isdisjoint(split_words(title))


def is_index(title: str) -> bool:
    """Whether this is the title of a column of row numbers, such as the one that pandas and R write first."""
    return split_words(title)[0] == "unnamed" or (set(split_words(title)) <= INDICES | {"level", "0"} and title != "0")


def find_titled_ends(titles: Sequence[str]) -> tuple[int, int] | None:
    """The columns titled like ``source`` and ``target``."""
    first, second = (_find_only(titles, vocabulary) for vocabulary in (SOURCES, TARGETS))
    return None if first is None or second is None or first == second else (first, second)


def is_plain_header(cells: Sequence[str]) -> bool:
    """Whether two cells are just words such as ``source`` and ``target``."""
    lowered = {cell.lower() for cell in cells}
    return bool(lowered & SOURCES and lowered & TARGETS)


def are_roles(cells: Sequence[str]) -> bool:
    """Whether each cell names a kind of vertex, as ``user_id`` and ``gene2`` do."""
    marks = {mark for pair in TWIN_MARKS for mark in pair}
    return all(has_word_from(cell, ROLES | IDS) and set(split_words(cell)) <= ROLES | IDS | marks for cell in cells)


def find_twin_ends(titles: Sequence[str]) -> tuple[int, int] | None:
    """The columns titled like ``protein1`` and ``protein2``."""
    split = [split_words(title) if not has_word_from(title, TIMES | WEIGHTS) else [""] for title in titles]
    twins = [
        (index, split.index([*parts[:-1], second]))
        for index, parts in enumerate(split)
        for first, second in TWIN_MARKS
        if parts[-1] == first and parts != ["1"] and [*parts[:-1], second] in split
    ]
    return twins[0] if len(twins) == 1 else None


def _find_only(titles: Sequence[str], vocabulary: set[str]) -> int | None:
    """Return the position of the only title with a word from ``vocabulary``, or None if there are none or several.

    A bare ``source`` is preferred to a title like ``source_id``, and that to any other title with the word.
    """
    found = [
        index
        for index, title in enumerate(titles)
        if has_word_from(title, vocabulary) and not has_word_from(title, TIMES)
    ]
    for allowed in (vocabulary, vocabulary | {"id", "node", "vertex"}, None):
        matches = [index for index in found if allowed is None or set(split_words(titles[index])) <= allowed]
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None
