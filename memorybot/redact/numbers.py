"""Finds card, account and identity numbers by their shape, and checks them with python-stdnum."""

import re
import string
from collections.abc import Iterator
from importlib import import_module

from memorybot.redact.marks import Span

# In a shape, 9 is a digit and A is a capital letter. These are telling enough to stand alone.
_SHAPES = {
    "us.ssn": ["999-99-9999"],
    "br.cpf": ["999.999.999-99"],
    "cl.rut": ["99.999.999-9", "99.999.999-A"],
    "mx.curp": ["AAAA999999AAAAAA99", "AAAA999999AAAAAAA9"],
    "es.dni": ["99999999A", "99999999-A"],
    "es.nie": ["A9999999A", "A-9999999-A"],
    "it.codicefiscale": ["AAAAAA99A99A999A"],
    "fr.nir": ["9 99 99 99 999 999 99"],
    "be.nn": ["99.99.99-999.99"],
    "ch.ssn": ["999.9999.9999.99"],
    "se.personnummer": ["999999-9999"],
    "fi.hetu": ["999999-999A", "999999A9999", "999999A999A"],
    "cn.ric": ["9" * 18, "9" * 17 + "A"],
    "kr.rrn": ["999999-9999999"],
    "in_.aadhaar": ["9999 9999 9999"],
}
# One number in ten passes a checksum, so bare digits count only after a name for them.
_NAMES = {
    "us.ssn": "ssn, social security",
    "ca.sin": "sin, social insurance",
    "br.cpf": "cpf",
    "gb.nhs": "nhs",
    "nl.bsn": "bsn, burgerservicenummer",
    "de.idnr": "steuer-id, steuerid, idnr, steueridentifikationsnummer, identifikationsnummer, tax id",
    "fr.nir": "nir, insee, sécu, sécurité sociale",
    "pl.pesel": "pesel",
    "pt.nif": "nif",
    "se.personnummer": "personnummer",
    "no.fodselsnummer": "fødselsnummer, personnummer",
    "dk.cpr": "cpr",
    "cz.rc": "rodné číslo",
    "ro.cnp": "cnp",
    "ru.inn": "инн",
    "tr.tckimlik": "tckn, kimlik",
    "il.idnr": "teudat zehut, תעודת זהות",
    "za.idnr": "id number",
    "in_.aadhaar": "aadhaar, aadhar",
    "jp.in_": "my number, マイナンバー",
    "au.tfn": "tfn, tax file number",
}
_CARDS = {
    "Visa": r"4\d{15}",
    "Mastercard and Mir": r"(?:5[1-5]|2[2-7])\d{14}",
    "American Express": r"3[47]\d{13}",
    "Diners Club": r"3[068]\d{12}",
    "Discover, JCB, RuPay and UnionPay": r"(?:6[0245]|35)\d{14}",
}
_CARD = re.compile("|".join(_CARDS.values()))

_AS_SHAPE = bytes.maketrans((string.digits + string.ascii_uppercase).encode(), b"9" * 10 + b"A" * 26)
# Part of every shape, and much faster to look for. A date is none.
_ANY = re.compile(rb"99(?!(?:99)?-99-99[^9])(?:[9 ./-]{5}9|99999|9999A|A99A999A| ?AAAA ?[9A]{4})[9A ./-]*+")
_LONGEST_LEAD = 8
_BY_SHAPE = {shape.encode(): module for module, shapes in _SHAPES.items() for shape in shapes}
_BY_NAME = [(f" {name} ", module) for module, names in _NAMES.items() for name in names.split(", ")]
# No part of a longer name, a version, a path or a decimal number.
_START, _END = rb"(?<![9Aa-z_/])(?<![9Aa-z][.-])", rb"(?![9Aa-z_]|[.-][9Aa-z])"
_SHAPED = re.compile(_START + rb"(?<!9 )(?:" + b"|".join(map(re.escape, _BY_SHAPE)) + rb")(?! 99)" + _END)
_CARD_SHAPE = re.compile(_START + rb"9{4}([ -]?)(?:9{4}(?:\1)9{4}(?:\1)9{4}|9{6}(?:\1)9{4,5})" + _END)
_DIGITS = re.compile(_START + rb"9[9 ./-]{6,20}9" + _END)
_IBAN = re.compile(_START + rb"AA99(?: ?[9A]{4}){2,7}(?: ?[9A]{1,3})?(?![9Aa-z])")
_LETTERS = re.compile(r"[^\W\d_]+(?:-id)?")


def find(text: str) -> Iterator[Span]:
    shape = text.encode("ascii", "replace").translate(_AS_SHAPE)
    for match in _ANY.finditer(shape):
        yield from _find_between(text, shape, max(0, match.start() - _LONGEST_LEAD), match.end() + 2)


def _find_between(text: str, shape: bytes, first: int, last: int) -> Iterator[Span]:
    for match in _SHAPED.finditer(shape, first, last):
        if _is_valid(_BY_SHAPE[match[0]], text[match.start() : match.end()]):
            yield match.span()
    for match in _CARD_SHAPE.finditer(shape, first, last):
        if _is_card(text, *match.span()):
            yield match.span()
    for match in _IBAN.finditer(shape, first, last):
        # The last group may be the next word, such as "BIC".
        ends = (match.end(), match.start() + len(match[0].rpartition(b" ")[0]))
        valid = (end for end in ends if _is_valid("iban", text[match.start() : end], check_country=False))
        yield from ((match.start(), end) for end in valid)
    for match in _DIGITS.finditer(shape, first, last):
        before = text[max(0, match.start() - 40) : match.start()].lower()
        words = " ".join(["", *_LETTERS.findall(before), ""])
        named = (module for name, module in _BY_NAME if name in words)
        if any(_is_valid(module, text[match.start() : match.end()].replace(" ", "")) for module in named):
            yield match.span()


def _is_card(text: str, start: int, end: int) -> bool:
    digits = text[start:end].replace(" ", "").replace("-", "")
    # Payment providers publish numbers such as 4242 4242 4242 4242, which are nobody's.
    is_for_tests = len(set(digits)) <= 3 and "test" in text[max(0, start - 60) : end + 60].lower()
    return bool(_CARD.fullmatch(digits)) and not is_for_tests and _is_valid("luhn", digits)


def _is_valid(module: str, number: str, **options: bool) -> bool:
    # The library is slow to load, and most texts hold nothing to ask it about.
    return bool(import_module(f"stdnum.{module}").is_valid(number, **options))
