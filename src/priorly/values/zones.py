"""Time zones: which clock a column's times are read on.

A zone is saved as text. It is empty for UTC, an offset such as "+05:30", a name such as
"Europe/Paris", or `OWN_OFFSETS`. A time that has no zone is taken to be on that clock already.
"""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache

import numpy as np

from priorly.utils.errors import InputError
from priorly.utils.records import Array

OWN_OFFSETS = "own offsets"
"""Each time keeps the clock that it is written in, as in text that has offsets but no zone."""
YEARS = (1900, 2099)
"""The first and the last year of `clock_changes`."""
_DAY = np.timedelta64(1, "D")
_LIMITS = np.array(["0001-01-03", "9999-12-29"], "datetime64[s]")  # Within those of `datetime`.


def zone_name(zone: tzinfo) -> str:
    """Return the text under which a zone is saved."""
    fixed = zone.utcoffset(None)
    if fixed is None:  # Its offset varies. zoneinfo calls its name `key`, and pytz `zone`.
        return getattr(zone, "key", None) or getattr(zone, "zone", None) or OWN_OFFSETS
    hours, minutes = divmod(abs(fixed) // timedelta(minutes=1), 60)
    return f"{'-' if fixed < timedelta() else '+'}{hours:02}:{minutes:02}" if fixed else ""


@cache
def zone_of(name: str) -> tzinfo:
    """Return the zone that has some name or offset."""
    if name in ("", "UTC"):
        return UTC
    if name.startswith(("+", "-")):
        return datetime.strptime(name, "%z").tzinfo or UTC
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError):
        raise InputError(
            f"The time zone {name!r} is not known here. Install or update the tzdata package."
        ) from None


def naive(moment: datetime, zone: str = "") -> datetime:
    """Return what a zone's clock shows at a moment.

    Examples
    --------
    >>> moment = datetime.fromisoformat("2024-07-01 09:00+02:00")
    >>> [naive(moment, zone).hour for zone in ("", "America/New_York", OWN_OFFSETS)]
    [7, 3, 9]
    """
    if not moment.tzinfo:
        return moment
    return (moment if zone == OWN_OFFSETS else moment.astimezone(zone_of(zone))).replace(
        tzinfo=None
    )


def clock_times(column: str, instants: Array, held_in: tzinfo, zone: str) -> Array:
    """Return `naive` of a column's times. They are given in UTC, and their type has `held_in`."""
    if zone == OWN_OFFSETS and not zone_name(held_in):
        raise InputError(
            f"Column {column!r} held local times with their offsets, but here it is in UTC, which "
            "has lost the local hour. Give it as text, or convert it to its own time zone."
        )
    clock = held_in if zone == OWN_OFFSETS else zone_of(zone)
    known = ~np.isnat(instants)
    seconds = instants[known].astype("datetime64[s]").clip(*_LIMITS)
    days, day_of_row = np.unique(seconds.astype("datetime64[D]"), return_inverse=True)
    # The zone is asked twice for each day, and for each time only on the days when clocks change.
    at_start, at_end = _offsets(days, clock), _offsets(days + _DAY, clock)
    offsets, changing = at_start[day_of_row], (at_start != at_end)[day_of_row]
    offsets[changing] = _offsets(seconds[changing], clock)
    times = instants.copy()
    times[known] += offsets
    return times


@cache
def clock_changes(zone: str) -> tuple[Array, Array]:
    """Cut the `YEARS` where a zone's offset changes. Return the bounds and offsets, in seconds."""
    clock = zone_of(zone)
    days = np.arange(f"{YEARS[0]}-01-01", f"{YEARS[1] + 1}-01-02", dtype="datetime64[D]")
    seconds, daily = days.astype("datetime64[s]"), _offsets(days, clock)
    changed = np.flatnonzero(daily[1:] != daily[:-1])
    before, after = seconds[changed], seconds[changed + 1]
    while (after - before > np.timedelta64(1, "s")).any():  # Bisect each of those days.
        middle = before + (after - before) // 2
        is_old = _offsets(middle, clock) == daily[changed]
        before, after = np.where(is_old, middle, before), np.where(is_old, after, middle)
    bounds = np.concatenate([seconds[:1], after, seconds[-1:]])
    return bounds.astype(float), daily[np.append(0, changed + 1)].astype(float)


def _offsets(instants: Array, clock: tzinfo) -> Array:
    moments = instants.astype("datetime64[s]").tolist()
    found = [moment.replace(tzinfo=UTC).astimezone(clock).utcoffset() for moment in moments]
    return np.array(found, "timedelta64[s]")
