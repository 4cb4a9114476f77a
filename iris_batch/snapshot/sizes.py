"""GitHub's `diskUsage`, in words for people."""


def size(kib: int | None) -> str:
    if kib is None:
        return "-"
    for unit, scale in (("TiB", 2**30), ("GiB", 2**20), ("MiB", 2**10)):
        if kib >= scale:
            amount = f"{kib / scale:.{1 if kib < 10 * scale else 0}f}"
            return f"{amount.removesuffix('.0')} {unit}"
    return f"{kib} KiB"


def total_size(sizes: list[int | None]) -> str:
    known = [kib for kib in sizes if kib is not None]
    unknown = len(sizes) - len(known)
    return f"about {size(sum(known))}" + (f" and {unknown} of unknown size" if unknown else "")
