"""Secrets that are made up at run time, so that the repository holds none."""

import random
import string

_random = random.Random(19)


def characters(count, alphabet=string.ascii_letters + string.digits):
    return "".join(_random.choices(alphabet, k=count))


def password():
    return f"Zq7{characters(10)}4x"
