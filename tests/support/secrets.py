"""Made-up secrets, built at run time so that no scanner takes this repository for a leak."""

import random
import string

from stdnum import luhn


def noise(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{length}-{seed}").choices(alphabet, k=length))


def card(start, length):
    digits = start + noise(length - len(start) - 1, string.digits)
    return digits + luhn.calc_check_digit(digits)


GITHUB_TOKEN = "ghp_" + noise(36)
AWS_KEY_ID = "AKIA" + noise(16, string.ascii_uppercase + "234567")
HEX_KEY = noise(32, "0123456789abcdef")
PASSWORD = "plum-" + noise(6, string.digits)
