"""What the property tests share."""

from hypothesis import HealthCheck, settings

SLIPS = [b"", b"\xe9", *(it.encode() for it in ("NA", "1e999", "²", *'\n\t\0 ",;|#[]-:.09*&'))]


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )


def with_slips(content, random):
    """The bytes, with one or two slips of the hand."""
    for _ in range(random.randint(1, 2)):
        place = random.randrange(len(content))
        content = content[:place] + random.choice(SLIPS) + content[place + random.randint(0, 3) :]
    return content
