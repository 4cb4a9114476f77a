"""Formats GitHub's `diskUsage` for people."""


def size(kib: int | None) -> str:
    if kib is None:
        return "-"
    for unit, scale in (("TiB", 2**30), ("GiB", 2**20), ("MiB", 2**10)):
        if kib >= scale:
            amount = kib / scale
            digits = f"{amount:.1f}" if amount < 10 else f"{amount:.0f}"
            return f"{digits.removesuffix('.0')} {unit}"
    return f"{kib} KiB"


def total_size(sizes: list[int | None]) -> str:
    known = [kib for kib in sizes if kib is not None]
    unknown = len(sizes) - len(known)
    total = f"about {size(sum(known))}"
    return f"{total} and {unknown} of unknown size" if unknown else total
