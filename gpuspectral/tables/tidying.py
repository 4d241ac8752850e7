"""Normalizing text so that Arrow's CSV parser accepts it. No line is added or removed, so line numbers stay valid."""

import re

import numpy as np

from gpuspectral.core.threads import map_in_parallel

BYTES_AT_A_TIME = 1 << 18  # Text is tidied in pieces of this size, which stay in cache.


def strip_comments(data: bytes) -> bytes:
    """Replace comments by empty lines, so that the other lines keep their numbers.

    If a later column holds hashtags, a line that starts with a hashtag is data and is kept.
    """
    has_tags = re.search(rb'^#?[^\s,;|#%]+[,;\t| ] ?"?#\w', data[:4096], re.M)
    comment = rb"(?m)^[ \t]*" + (rb"(?:%|#(?!\w)).*" if has_tags else rb"[#%].*")
    end = data.find(b"\n", max(data.rfind(b"#"), data.rfind(b"%"), 0))
    head = re.sub(comment, b"", data[:end])
    return data if len(head) == end else b"".join([head, memoryview(data)[end:]])


def tidy(text: bytes, delimiter: str) -> bytes:
    """``text`` with one delimiter between values, no blank before a quote, and nothing on its empty rows."""
    if not _has_adjacent_gaps(text, delimiter):
        return text
    if delimiter == " " and b'"' not in text:
        return _collapse_blanks(text)
    if delimiter == " ":
        return re.sub(
            rb'("[^"]*")|(?m:^[ \t]+|[ \t]+$)|([ \t])+', lambda match: match[1] or b" " * bool(match[2]), text
        )
    mark = re.escape(delimiter.encode())
    text = re.sub(rb"(?m)^[ \t%s]+$" % mark, b"", text)
    return re.sub(rb'("[^"]*")|(?<![^\n%s]) +(?=")' % mark, rb"\1", text) if b' "' in text else text


def find_integers_start(text: bytes, delimiter: str) -> int:
    """Return the offset of the line from which the text holds only plain integers, or the text's length if none.

    A plain integer has no sign, no leading zero and at most nine digits, so parsing it as int32 loses nothing.
    """
    first, codes = re.search(rb"(?m)^[0-9]", text[:4096]), np.frombuffer(text, np.uint8)

    def is_plain(start: int) -> bool:
        span = codes[max(start - 1, 0) : start + BYTES_AT_A_TIME + 10]
        is_digit = span - np.uint8(ord("0")) < 10
        is_allowed = is_digit | (span == ord(delimiter)) | (span == ord("\n"))
        has_leading_zero = (span[1:-1] == ord("0")) & (is_digit[2:] > is_digit[:-2])
        in_long_run = is_digit
        for shift in (1, 2, 4, 2):  # These find ten digits in a row.
            in_long_run = in_long_run[shift:] & in_long_run[:-shift]
        is_regular = is_allowed.all() and (is_digit[1:] | is_digit[:-1]).all()
        return bool(is_regular and not (has_leading_zero.any() or in_long_run.any()))

    if first is None or re.match(rb"0[0-9]", text) or not is_plain(first.start()):
        return len(text)
    return (
        first.start() if all(map_in_parallel(is_plain, range(first.start(), len(text), BYTES_AT_A_TIME))) else len(text)
    )


def _has_adjacent_gaps(text: bytes, delimiter: str) -> bool:
    """Whether the text may need tidying.

    It may if two blanks, delimiters or line ends are adjacent, other than in empty lines. It also may if it starts with
    a space or a delimiter, or has tabs where the delimiter is a space.
    """
    codes = np.frombuffer(text, np.uint8)

    def has_some(first: int) -> bool:
        span = codes[first : first + BYTES_AT_A_TIME + 1]
        is_gap = (span <= ord(" ")) | (span == ord(delimiter))
        touching = np.flatnonzero(is_gap[1:] & is_gap[:-1])
        return bool((span[touching] != ord("\n")).any() or (span[touching + 1] != ord("\n")).any())

    is_irregular = text.startswith((b" ", delimiter.encode())) or (delimiter == " " and b"\t" in text)
    return is_irregular or any(map_in_parallel(has_some, range(0, len(codes), BYTES_AT_A_TIME)))


def _collapse_blanks(text: bytes) -> bytes:
    """``text`` with one space for each run of blanks between words, and none at the ends of its lines."""
    codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    codes = codes[(codes != ord(" ")) | (np.roll(codes, 1) > ord(" "))]
    return codes[(codes != ord(" ")) | (np.roll(codes, -1) != ord("\n"))].tobytes()
