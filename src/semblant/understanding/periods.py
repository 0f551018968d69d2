"""Compute the calendar days of years, seasons, holidays and relative dates."""

from datetime import date, timedelta
from typing import NamedTuple

from dateutil.easter import easter
from dateutil.relativedelta import SA, TH, relativedelta

_ONE_DAY = timedelta(days=1)
# The month and day on which each starts, and its length in days.
_FIXED_HOLIDAYS = {
    "christmas": (12, 24, 3),
    "christmas eve": (12, 24, 1),
    "christmas day": (12, 25, 1),
    "new year's eve": (12, 31, 2),
    "halloween": (10, 31, 1),
    "valentine": (2, 14, 1),
}
_WINTER_MONTH = 12


class Period(NamedTuple):
    """An inclusive range of days."""

    first_day: date
    last_day: date


def create_period(first_day: date, **length: int) -> Period:
    """Return the period from `first_day` whose `length` is in years, months, weeks or days."""
    return Period(first_day, first_day + relativedelta(**length) - _ONE_DAY)


def list_day_periods(month: int, first_day: int, last_day: int, year: int) -> list[Period]:
    """Return one period of days in `month` of `year`, or none if the month lacks such a day."""
    try:
        return [Period(date(year, month, first_day), date(year, month, last_day))]
    except ValueError:
        return []


def list_month_periods(month: int, year: int) -> list[Period]:
    return [create_period(date(year, month, 1), months=1)]


def list_season_periods(first_month: int, year: int) -> list[Period]:
    """Return the northern meteorological season of `year`. Two winters touch each year."""
    years = (year - 1, year) if first_month == _WINTER_MONTH else (year,)
    return [create_period(date(each, first_month, 1), months=3) for each in years]


def list_holiday_periods(holiday: str, year: int) -> list[Period]:
    """Return the days of `holiday` in `year`. A new year begins and ends each year."""
    if holiday == "easter":  # from Good Friday to Easter Monday
        return [create_period(easter(year) - 2 * _ONE_DAY, days=4)]
    if holiday == "thanksgiving":
        return [create_period(date(year, 11, 1) + relativedelta(weekday=TH(4)), days=1)]
    if holiday == "new year":
        return [create_period(date(each, 12, 31), days=2) for each in (year - 1, year)]
    month, day, day_count = _FIXED_HOLIDAYS[holiday]
    return [create_period(date(year, month, day), days=day_count)]


def get_relative_period(unit: str, offset: int, today: date) -> Period:
    """Return the day, week, weekend, month or year that lies `offset` of them before `today`'s."""
    if unit == "weekend":
        saturday = today + relativedelta(weekday=SA(-1))
        is_weekend = today.weekday() >= saturday.weekday()
        week_count = offset if is_weekend else max(offset - 1, 0)
        return create_period(saturday - timedelta(weeks=week_count), days=2)
    current_start = {
        "day": today,
        "week": today - timedelta(days=today.weekday()),
        "month": today.replace(day=1),
        "year": today.replace(month=1, day=1),
    }[unit]
    distance = relativedelta(**{f"{unit}s": offset})
    return create_period(current_start - distance, **{f"{unit}s": 1})


def get_recent_period(unit: str, count: int, today: date) -> Period:
    """Return the last `count` days, weeks, months or years, up to `today`."""
    distance = relativedelta(**{f"{unit.removesuffix('end')}s": count})
    return Period(today - distance, today)


def get_latest_weekday(weekday: int, last_day: date) -> Period:
    """Return the last day up to `last_day` that is `weekday`, where Monday is 0."""
    return create_period(last_day - timedelta(days=(last_day.weekday() - weekday) % 7), days=1)


def get_period_third(period: Period, index: int) -> Period:
    """Return the third of `period` with `index` 0, 1 or 2, or all of it if it is under a week."""
    length = relativedelta(period.last_day + _ONE_DAY, period.first_day)
    if month_count := (length.years * 12 + length.months) // 3:
        first_day = period.first_day + relativedelta(months=index * month_count)
        return create_period(first_day, months=month_count)
    day_count = (period.last_day - period.first_day).days + 1
    if day_count < 7:
        return period
    first_day = period.first_day + timedelta(days=day_count * index // 3)
    return Period(first_day, period.first_day + timedelta(days=day_count * (index + 1) // 3 - 1))


def format_period(period: Period) -> str:
    """Return the shortest condition on `taken` that selects `period`."""
    first, last = format_boundary(period.first_day, True), format_boundary(period.last_day, False)
    length = max(len(first), len(last))
    first, last = (day.isoformat()[:length] for day in period)
    return f"taken = {first}" if first == last else f"taken >= {first} and taken <= {last}"


def format_boundary(day: date, is_start: bool) -> str:
    """Return the year or month that starts (or else ends) with `day`, or else `day` itself."""
    boundary = day if is_start else day + _ONE_DAY
    if boundary.day != 1:
        return day.isoformat()
    return f"{day:%Y}" if boundary.month == 1 else f"{day:%Y-%m}"
