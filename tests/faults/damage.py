"""Seeded damage to bytes and to JSON. VENIRE_FUZZ multiplies the number of cases, for a longer hunt."""

import copy
import os
import random

SCRAPS = [*(bytes([byte]) for byte in b"\0\t\n\r \"',;:-&*!|[]{}\\09\xff\xc3"), b"\xef\xbb\xbf", b"\\ud800", b"1e999"]
ODD = [None, True, 0, -1, 0.5, 10**18, 1e308, "", " ", "x", "yes", "\0", "é" * 300, [], {}, [None], [[]], {"": {}}]


def chances(count):
    """A failure shows the seed last printed."""
    for seed in range(count * int(os.environ.get("VENIRE_FUZZ", 1))):
        print("seed", seed)
        yield random.Random(seed)


def scratched(chance, content):
    for _ in range(chance.randint(1, 3)):
        start, other = chance.randrange(len(content) + 1), chance.randrange(len(content) + 1)
        put = chance.choice([b"", chance.choice(SCRAPS), chance.choice(SCRAPS), content[other : other + 20]])
        content = content[:start] + put + content[start + chance.choice([0, 1, len(put), len(put), 9, 1 << 30]) :]
    return content


def flipped(chance, content):
    """Its length stays, as a binary format would otherwise be refused at once."""
    changed = bytearray(content)
    for _ in range(chance.randint(1, 8)):
        changed[chance.randrange(len(changed))] ^= 1 << chance.randrange(8)
    return bytes(changed)


def altered(chance, value, odd=ODD):
    """One part is dropped, or replaced by something odd or by another part."""
    places = list(_places(value := copy.deepcopy(value)))
    (holder, key), (other, name) = chance.choice(places), chance.choice(places)
    if chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(other[name] if chance.random() < 0.3 else chance.choice(odd))
    return value


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
