"""Format values for messages and for the terminal."""

from collections.abc import Iterable


def format_count(count: int, noun: str) -> str:
    """Return text such as "1 file" or "2,000 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_duration(seconds: float) -> str:
    """Return text such as "1.5 s", "12 min" or "2 h 5 min"."""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def format_box(box: Iterable[float]) -> str:
    """Return `box` as the command line accepts it: left,top,right,bottom."""
    return ",".join(map(str, box))


def format_video_time(seconds: float) -> str:
    """Return `seconds` as a player shows it: 0:07, 12:30 or 1:02:03."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"
