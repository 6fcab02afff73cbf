"""Which encoding a user's text file is in."""

import codecs
import re

import chardet

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = "cp1252"
CODE_PAGES = [*(f"cp{number}" for number in (*range(1250, 1258), 874, 932, 949)), "mac_roman", "gb18030"]
# Each language's letters beyond ASCII: French, Spanish with Catalan, Portuguese, Italian, German, Nordic, Icelandic.
ALPHABETS = ("àâæçéèêëîïôœùûüÿ", "áàçéèíïñóòúü", "áâãàçéêíóôõú", "àéèìòóù", "äöüßé", "åäæöøéü", "áæðéíóöúýþ")
OPENERS = "‘“„«¿¡–—…•°€£§©±µ"
SIGNS = "’”“»–—…·°ºª€¥®™×÷¹²³½¼¾"  # that end a word, or stand alone
# A few labels are little evidence, and most files in a code page are Western. So another must be slightly likelier,
# and where all words are spelt as Western ones are, much likelier, with the detector this confident.
SLIGHT_ODDS, STRONG_ODDS, CONFIDENT = 1.5, 4, 0.06


def encoding_of(content: bytes) -> str:
    if content.isascii() and b"\0" not in content:
        return "utf-8"
    if b"\0" not in content:  # thousands of file names would drown the few words that tell
        words = dict.fromkeys(re.findall(rb"[@-\xff]+", content))
        content = b" ".join([*(word for word in words if not word.isascii()), b""])
        content = content if content.startswith(codecs.BOM_UTF8) else b" " + content
    guesses = chardet.detect_all(content, ignore_threshold=True, include_encodings=UNICODE + CODE_PAGES)
    odds = {codecs.lookup(guess["encoding"] or "utf-8").name: guess["confidence"] for guess in guesses}
    best = next(iter(odds))
    if best.startswith("utf"):
        return best
    western, read = odds.get(WESTERN, 0), content.decode(WESTERN, "replace").split()
    if not all(map(_is_western, read)):
        return WESTERN if WESTERN in odds and odds[best] <= SLIGHT_ODDS * western else best
    is_sure = odds[best] > max(CONFIDENT, STRONG_ODDS * western) and any(len(word) > 1 for word in read)
    return best if is_sure else WESTERN


def _is_western(word: str) -> bool:
    """Its accents are of one language. Another script, read as Western, is all accents, or has capitals astray."""
    word = word.lstrip(OPENERS).rstrip(SIGNS)
    accents = {letter for letter in word.lower() if not letter.isascii()} - {"’"}
    if not any(accents <= set(alphabet) for alphabet in ALPHABETS):
        return False
    if len(word) > 1 and not re.search("[a-zA-Z]", word):
        return word.isupper()
    return word.isupper() or not any(letter.isupper() and not letter.isascii() for letter in word[1:])
