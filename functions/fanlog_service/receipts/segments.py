"""How many parts a text takes. It is an estimate: some kinds of sender have smaller parts."""

import re

_GSM_TEXT = re.compile(r"[\n\r -_a-~£¥èéùìòÇØøÅåΔΦΓΛΩΠΨΣΘΞÆæßÉ¤¡ÄÖÑÜ§¿äöñüà€]*")
_GSM_DOUBLE = "^{}\\[]~|€"


def is_gsm(text: str) -> bool:
    return _GSM_TEXT.fullmatch(text) is not None


def count_segments(text: str) -> int:
    if is_gsm(text):
        widths, alone, in_parts = [1 + (each in _GSM_DOUBLE) for each in text], 160, 153
    else:
        widths, alone, in_parts = [1 + (each > "\uffff") for each in text], 70, 67
    if sum(widths) <= alone:
        return 1
    parts, room = 0, 0
    for width in widths:
        # A character that takes two units is never split between parts.
        if width > room:
            parts, room = parts + 1, in_parts
        room -= width
    return parts
