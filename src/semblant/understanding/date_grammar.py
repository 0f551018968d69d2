"""Match the words of a date, or of a range of dates, and write its condition."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from functools import partial
from typing import Literal, NamedTuple

from semblant.session.read_session import ReadSession
from semblant.understanding import periods
from semblant.understanding.counts import match_number
from semblant.understanding.periods import Period, create_period, format_boundary, format_period
from semblant.understanding.readings import join_conditions
from semblant.understanding.typed_text import TypedText
from semblant.understanding.years import list_years_taken

YEAR_RANGE = range(1820, 2100)
_LEAP_YEAR = 2000
_RANGE_SEPARATORS = "-", "\u2013", "\u2014", "..", "~", "\u301c"
_APOSTROPHES = "'", "\u2018", "\u2019"
_DAY_PATTERN = re.compile(r"(\d\d?)(st|nd|rd|th|er|o|º)?")
_DECADE_PATTERN = re.compile(r"(1[89]|20)?(\d0)(s|er|ern)")
_NUMERIC_DATE_PATTERN = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d|\d{4}[-/]\d\d?|\d\d?[/.]\d{4})"
    r"(?![-/.]?\w)"
)

DateForm = Literal["explicit", "year", "decade", "month", "holiday"]
ListPeriods = Callable[[int], list[Period]]
"""A function that takes a year, and returns the periods of a recurring date in it."""


class DateMatch(NamedTuple):
    """A date's condition, and the index after it. Only an "explicit" one is surely a date.

    The condition calls its fields `taken` and `month`, even if a catalogue shadows them.
    """

    condition: str
    end: int
    form: DateForm
    first_year: int


class _Point(NamedTuple):
    """One date, with a period for each way to understand it."""

    periods: Sequence[Period]  # empty if it has no year
    end: int
    form: DateForm = "explicit"
    list_periods: ListPeriods | None = None  # set if it has no year


class _DayRange(NamedTuple):
    """An inclusive range of the days of a month, and the index after its words."""

    first_day: int
    last_day: int
    end: int


class DateGrammar:
    """The matcher of the dates in `text`. A date without a year covers the years of `session`."""

    def __init__(self, text: TypedText, session: ReadSession) -> None:
        self._text = text
        self._session = session
        self._today = date.today()

    def match_date(self, start: int) -> DateMatch | None:
        """Return the date, the comparison with one, or the range of two, at the word `start`."""
        text = self._text
        if (comparison := text.match_phrase(start, "date comparison")) and (
            point := self._match_point(text.skip_forward(comparison.end, "date infix"))
        ):
            return self._match_range(point, "range") or self._build_comparison_match(
                comparison.value, point
            )
        if (between := text.match_phrase(start, "between")) and (
            point := self._match_point(between.end)
        ):
            return self._match_range(point, "and")
        point = self._match_point(start)
        if not point:
            return None
        if date_range := self._match_range(point, "range"):
            return date_range
        point = self._match_shared_year(point) or point
        if comparison := text.match_phrase(point.end, "postfix date comparison"):
            return self._build_comparison_match(
                comparison.value, point._replace(end=comparison.end)
            )
        if point.periods:
            return _create_match(point.periods, point.end, point.form)
        assert point.list_periods
        if point.form == "month":
            return DateMatch(f"month = {_get_month(point)}", point.end, "month", self._today.year)
        years = list_years_taken(self._session) or [self._today.year]
        yearly_periods = [period for year in years for period in point.list_periods(year)]
        return _create_match(yearly_periods, point.end, point.form) if yearly_periods else None

    def _build_comparison_match(self, operator: str, point: _Point) -> DateMatch | None:
        """Return the match whose condition compares `taken` with `point`, by `operator` such as <.

        A `point` without a year is its latest occurrence. Return None if it has no period.
        """
        candidates = point.periods or self._list_latest_periods(point.list_periods, has_ended=False)
        if not candidates:
            return None
        is_start = operator in ("<", ">=")
        day = candidates[0].first_day if is_start else candidates[-1].last_day
        condition = f"taken {operator} {format_boundary(day, is_start)}"
        return DateMatch(condition, point.end, "explicit", day.year)

    def _match_range(self, first: _Point, connector_role: str) -> DateMatch | None:
        """Return the range from `first` to the date that follows a dash or a `connector_role`."""
        text = self._text
        last_start = self._skip_connector(first.end, connector_role)
        last = self._match_point(last_start) if last_start else None
        if not last:
            return None
        end = text.skip_forward(last.end, "postfix date comparison")
        if first.form == last.form == "month":
            first_month, last_month = _get_month(first), _get_month(last)
            operator = "and" if first_month <= last_month else "or"
            condition = f"month >= {first_month} {operator} month <= {last_month}"
            return DateMatch(condition, end, "explicit", self._today.year)
        if not last.periods:
            return None
        if first.periods and last.periods[-1].last_day < first.periods[0].first_day:
            first, last = last, first  # "2020 to 2018"
        last_day = last.periods[-1].last_day
        candidates = first.periods
        if first.list_periods:  # "June to August 2020"
            years = last_day.year - 1, last_day.year
            candidates = [period for year in years for period in first.list_periods(year)][::-1]
        first_day = next(
            (each.first_day for each in candidates if each.first_day <= last_day), None
        )
        return _create_match([Period(first_day, last_day)], end, "explicit") if first_day else None

    def _skip_connector(self, index: int, role: str) -> int | None:
        """Return the index after the dash or the phrase of `role` at `index`, or None without."""
        if connector := self._text.match_phrase(index, role):
            return connector.end
        return index if self._text.get_separator(index).strip() in _RANGE_SEPARATORS else None

    def _match_shared_year(self, first: _Point) -> _Point | None:
        """Return `first` together with the date whose year it shares: "May and June 2023"."""
        conjunction = self._text.match_phrase(first.end, "and", "or")
        if not (first.list_periods and conjunction):
            return None
        last = self._match_dated_occurrence(conjunction.end)
        if not last or not last.periods:
            return None
        first_periods = first.list_periods(last.periods[-1].first_day.year)
        return _Point([*first_periods, *last.periods], last.end)

    def _match_point(self, start: int) -> _Point | None:
        """Match one date, or a third of one: "early 2020"."""
        text = self._text
        if point := self._match_whole_point(start):
            return point
        third = text.match_phrase(start, "period third")
        if third and (point := self._match_whole_point(text.skip_forward(third.end, "date infix"))):
            return _narrow_to_third(point, int(third.value))
        return None

    def _match_whole_point(self, start: int) -> _Point | None:
        text = self._text
        if not text.get_word(start):
            return None
        if point := self._match_numeric_date(start) or self._match_decade(start):
            return point
        if year := self._match_year(start):  # "2021 July", "去年の夏"
            recurring_date = self._match_recurring_date(text.skip_forward(year.end, "date infix"))
            if recurring_date and not self._match_year(recurring_date.end):
                return _apply_year(recurring_date, year, recurring_date.end) or year
            return year
        return (
            self._match_relative_date(start)
            or self._match_weekday(start)
            or self._match_dated_occurrence(start)
        )

    def _match_dated_occurrence(self, start: int) -> _Point | None:
        """Match a month, day, season or holiday with its year: "summer of 2019", "last July"."""
        text = self._text
        prefix = text.match_phrase(start, "last", "this")
        point = self._match_recurring_date(prefix.end if prefix else start)
        if not point:
            return None
        if year := self._match_year(text.skip_forward(point.end, "date infix")):
            year_end = self._skip_following_year(year)
            dated_point = _apply_year(point, year, year_end)
            if dated_point and year_end > year.end:  # "winter 2019/20"
                return dated_point._replace(periods=dated_point.periods[-1:])
            return dated_point
        suffix = text.match_phrase(point.end, "last")
        if prefix or suffix:
            has_ended = bool(suffix or text.match_phrase(start, "last"))
            latest_periods = self._list_latest_periods(point.list_periods, has_ended)
            return _Point(latest_periods, suffix.end if suffix else point.end)
        # A season without a year is what a picture shows.
        return None if text.match_phrase(start, "season") else point

    def _skip_following_year(self, year: _Point) -> int:
        """Return the index after the "/20" of "2019/20", or else the end of `year`."""
        following_year = str(year.periods[0].first_day.year + 1)
        has_slash = self._text.get_separator(year.end) == "/"
        is_following = self._text.get_word(year.end) in (following_year, following_year[2:])
        return year.end + 1 if has_slash and is_following else year.end

    def _list_latest_periods(
        self, list_periods: ListPeriods | None, has_ended: bool
    ) -> list[Period]:
        """Return the last occurrence that has begun, or with `has_ended` that is over."""
        years = self._today.year - 1, self._today.year
        occurrences = [period for year in years if list_periods for period in list_periods(year)]
        if has_ended:
            return [period for period in occurrences if period.last_day < self._today][-1:]
        return [period for period in occurrences if period.first_day <= self._today][-1:]

    def _match_year(self, start: int) -> _Point | None:
        """Match "2019", "'19", "2019年" or "last year"."""
        text = self._text
        word = text.get_word(start)
        if self._is_short_year(start):
            word = str(self._expand_year(word))
        if len(word) == 4 and word.isdecimal() and int(word) in YEAR_RANGE:
            unit = text.match_phrase(start + 1, "time unit")
            year_periods = [create_period(date(int(word), 1, 1), years=1)]
            if unit and unit.value == "year" and text.words[start + 1] != "years":
                return _Point(year_periods, unit.end)
            return _Point(year_periods, start + 1, "year")
        point = self._match_relative_date(start)
        is_year = point and point.periods[0] == create_period(point.periods[0].first_day, years=1)
        return point if is_year else None

    def _is_short_year(self, index: int) -> bool:
        """Return whether the word at `index` is two digits after an apostrophe: '19."""
        text = self._text
        word = text.get_word(index)
        if len(word) != 2 or not word.isdecimal():
            return False
        is_quoted = text.get_separator(index + 1).startswith(_APOSTROPHES)
        is_height = text.get_word(index - 1).isdecimal() and " " not in text.get_separator(index)
        return text.get_separator(index).endswith(_APOSTROPHES) and not (is_quoted or is_height)

    def _expand_year(self, two_digits: str) -> int:
        """Return the latest year, up to the current one, that ends in `two_digits`."""
        return self._today.year - (self._today.year - int(two_digits)) % 100

    def _match_decade(self, start: int) -> _Point | None:
        """Match "1990s", "90s" or "nineties", unless it is an age: "in her 90s"."""
        text = self._text
        if text.get_word(start - 1) in ("his", "her", "their", "my", "your"):
            return None
        if name := text.match_phrase(start, "decade"):
            year = int(name.value)
        elif match := _DECADE_PATTERN.fullmatch(text.words[start]):
            year = int(match[1] + match[2]) if match[1] else self._expand_year(match[2])
        else:
            return None
        return _Point([create_period(date(year, 1, 1), years=10)], start + 1, "decade")

    def _match_weekday(self, start: int) -> _Point | None:
        """Match "last Friday" or "vendredi dernier"."""
        text = self._text
        prefix = text.match_phrase(start, "last")
        weekday = text.match_phrase(prefix.end if prefix else start, "weekday")
        if not weekday:
            return None
        last_phrase = weekday if prefix else text.match_phrase(weekday.end, "last")
        if not last_phrase or text.match_phrase(last_phrase.end, "time unit"):
            return None
        yesterday = self._today - timedelta(days=1)
        return _Point([periods.get_latest_weekday(int(weekday.value), yesterday)], last_phrase.end)

    def _match_numeric_date(self, start: int) -> _Point | None:
        """Match "2020-05-03", "3.5.2020" or "07/2021". "3/5/2020" is both March and May."""
        text = self._text
        offset, _ = text.get_offsets(start, start + 1)
        match = _NUMERIC_DATE_PATTERN.match(text.text, offset)
        if not match:
            return None
        _, end = text.get_word_range(*match.span())
        source = match[0]
        if len(text.words[start]) == 4:
            day_orders = [False]
        else:
            day_orders = [True] if "." in source else [False, True]
        candidates = [_parse_period(source.replace(".", "/"), order) for order in day_orders]
        valid_periods = sorted({period for period in candidates if period})
        if not valid_periods and end == start + 2 and "-" in source:  # "2019-21"
            first_year, last_year = int(source[:4]), int(source[:2] + source[5:])
            if first_year in YEAR_RANGE and first_year < last_year < YEAR_RANGE.stop:
                year_count = last_year - first_year + 1
                valid_periods = [create_period(date(first_year, 1, 1), years=year_count)]
        return _Point(valid_periods, end) if valid_periods else None

    def _match_relative_date(self, start: int) -> _Point | None:
        """Match "yesterday", "last week", "l'année dernière", "3 days ago" or "last 3 days"."""
        text = self._text
        get_period = partial(periods.get_relative_period, today=self._today)
        if match := text.match_phrase(start, "relative date"):
            unit_name, offset = match.value.split()
            return _Point([get_period(unit_name, int(offset))], match.end)
        prefix = text.match_phrase(start, "last", "this", "prefix ago")
        index = prefix.end if prefix else start
        count = None
        if number := match_number(text, index):
            count, index = number
        elif article := text.match_phrase(index, "article"):
            count, index = 1, article.end
        unit = text.match_phrase(index, "time unit")
        if not unit:
            return None
        ago = text.match_phrase(unit.end, "ago")
        if count is not None and (ago or text.match_phrase(start, "prefix ago")):
            return _Point([get_period(unit.value, count)], ago.end if ago else unit.end)
        if text.match_phrase(start, "last"):
            if text.get_word(unit.end) == "of":  # "last day of school"
                return None
            if count is not None or text.words[start] == "past":
                recent_period = periods.get_recent_period(unit.value, count or 1, self._today)
                return _Point([recent_period], unit.end)
            return _Point([get_period(unit.value, 1)], unit.end)
        if text.match_phrase(start, "this") and count is None:
            return _Point([get_period(unit.value, 0)], unit.end)
        suffix = text.match_phrase(unit.end, "last")
        if suffix and count is None and text.words[unit.end] != "last":
            return _Point([get_period(unit.value, 1)], suffix.end)
        return None

    def _match_recurring_date(self, start: int) -> _Point | None:
        """Match a holiday, a season, a month or a day of a month, without a year."""
        text = self._text
        if holiday := text.match_phrase(start, "holiday"):
            list_periods = partial(periods.list_holiday_periods, holiday.value)
            return _Point([], holiday.end, "holiday", list_periods)
        if (season := text.match_phrase(start, "season")) and text.get_word(start - 1) != "real":
            list_periods = partial(periods.list_season_periods, int(season.value))
            return _Point([], season.end, "explicit", list_periods)
        days = self._match_day_range(start)
        month = self._match_month(text.skip_forward(days.end, "date infix")) if days else None
        if days and month:
            return _create_day_point(month[0], days, month[1])
        month = self._match_month(start)
        if not month:
            return None
        month_number, month_end = month
        days = self._match_day_range(month_end)
        if days and self._match_month(days.end):  # "July 4 to 10 August"
            days = self._match_day(month_end)
        if days and not text.get_mention(days.end):  # "in July 2 dogs" has a count
            return _create_day_point(month_number, days, days.end)
        return _Point([], month_end, "month", partial(periods.list_month_periods, month_number))

    def _match_month(self, start: int) -> tuple[int, int] | None:
        """Return the month at `start`, such as "July" or "7月", and the index after it."""
        if match := self._text.match_phrase(start, "month"):
            return int(match.value), match.end
        number = match_number(self._text, start)
        if number and self._text.get_word(number[1]) == "月" and 1 <= number[0] <= 12:
            return number[0], number[1] + 1
        return None

    def _match_day_range(self, start: int) -> _DayRange | None:
        """Match a day, or a range of days such as "10-19"."""
        first = self._match_day(start)
        last_start = self._skip_connector(first.end, "range") if first else None
        last = self._match_day(last_start) if last_start else None
        if first and last and first.first_day < last.last_day:
            return last._replace(first_day=first.first_day)
        return first

    def _match_day(self, start: int) -> _DayRange | None:
        """Match "3", "3rd" or "3日"."""
        match = _DAY_PATTERN.fullmatch(self._text.get_word(start))
        if not match or not 1 <= int(match[1]) <= 31 or self._is_short_year(start):
            return None
        has_unit = self._text.get_word(start + 1) in ("日", "号")
        return _DayRange(int(match[1]), int(match[1]), start + 2 if has_unit else start + 1)


def _parse_period(source: str, is_day_first: bool) -> Period | None:
    """Return the day or month that `source` names, or None if it is no valid date."""
    from dateutil.parser import parse

    try:
        first_day, other_day = (
            parse(source, default=datetime(_LEAP_YEAR, 1, day), dayfirst=is_day_first).date()
            for day in (1, 2)
        )
    except (ValueError, OverflowError):
        return None
    if first_day.year not in YEAR_RANGE:
        return None
    if first_day != other_day:
        return create_period(first_day, months=1)
    has_three_parts = len(re.findall(r"\d+", source)) == 3  # "2019-21" is not 21 January
    return create_period(first_day, days=1) if has_three_parts else None


def _create_day_point(month: int, days: _DayRange, end: int) -> _Point:
    list_periods = partial(periods.list_day_periods, month, days.first_day, days.last_day)
    return _Point([], end, "explicit", list_periods)


def _narrow_to_third(point: _Point, index: int) -> _Point:
    """Return the third of `point` with `index` 0, 1 or 2."""
    list_whole_periods = point.list_periods
    if not list_whole_periods:
        thirds = [periods.get_period_third(period, index) for period in point.periods]
        return point._replace(periods=thirds)

    def list_periods(year: int) -> list[Period]:
        return [periods.get_period_third(period, index) for period in list_whole_periods(year)]

    return _Point([], point.end, "holiday" if point.form == "holiday" else "explicit", list_periods)


def _get_month(point: _Point) -> int:
    """Return the month, from 1 to 12, of a `point` whose form is "month"."""
    assert point.list_periods
    return point.list_periods(_LEAP_YEAR)[0].first_day.month


def _apply_year(recurring_date: _Point, year: _Point, end: int) -> _Point | None:
    """Return `recurring_date` in `year`, or None if that year has no such day."""
    assert recurring_date.list_periods
    dated_periods = recurring_date.list_periods(year.periods[0].first_day.year)
    return _Point(dated_periods, end) if dated_periods else None


def _create_match(date_periods: Sequence[Period], end: int, form: DateForm) -> DateMatch | None:
    if not date_periods:
        return None
    condition = join_conditions("or", map(format_period, date_periods))
    return DateMatch(condition, end, form, date_periods[0].first_day.year)
