"""A config past a limit is refused quickly, and the largest real one is read."""

import pytest

from askance.adapters.config import load_config
from support.capped import refusal

ROW = "[" + "1," * 999 + "1]"
TOO_LARGE = {
    "a long list": ("a: [" + "1," * 500_000 + "]", "5,000 items"),
    "many lists": ("a: [" + f"{ROW}," * 500 + "]", "60,000 keys and values"),
    "deep lists": ("[" * 1_000_000, "nested too deeply"),
    "a long number": ("interval: " + "1:" * 500_000 + "1", "10,000 characters"),
    "many unknown keys": (
        "sensors:\n a: &a {"
        + "".join(f"key{n}: 1, " for n in range(150))
        + "}\n"
        + "".join(f" s{n}: *a\n" for n in range(999)),
        "150000 mistakes",
    ),
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_check_refuses_an_outsized_config_quickly(tmp_path, case):
    text, cause = TOO_LARGE[case]
    (tmp_path / "c.yaml").write_text(text)
    assert cause in refusal("check", tmp_path / "c.yaml", memory_mb=400, cpu_s=12)


def test_a_thousand_sensors_with_every_key_are_within_the_limits(tmp_path):
    sensor = (
        "{topic: a, field: b, match: {c: 1, d: 2}, words: {e: 1, f: 0}, kind: state, unit: g, "
        "valid: [0, 1], stale_after: 1h, retained: true, availability: h, time_field: i, "
        "poll: {topic: j, payload: k}, column: l}"
    )
    path = tmp_path / "c.yaml"
    path.write_text("sensors:\n" + "".join(f"  s{n}: {sensor}\n" for n in range(1000)))
    assert len(load_config(path).sensors) == 1000
