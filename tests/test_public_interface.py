"""What the first release offered stays. Additions are free, unless they are arguments that a caller must give."""

from helpers import ROOT
from public_interface import describe


def is_required(argument):
    return "=" not in argument and "*" not in argument


def test_every_released_name_argument_flag_and_hub_entry_is_still_there():
    today, broken = describe(), []
    for line in (ROOT / "tests/fixtures/interface_v1.txt").read_text().splitlines():
        subject, _, listed = line.partition(" |")
        released, present = listed.split(), today.get(subject)
        if present is None:
            broken.append(f"{subject} is gone")
            continue
        now_optional = [each.partition("=")[0] for each in present]
        broken += [f"{subject} lost {each}" for each in released if each not in present + now_optional]
        if subject.startswith("call"):
            broken += [f"{subject} now needs {each}" for each in present if is_required(each) and each not in released]
    assert not broken
