"""Periods are those of the zone's calendar and clock, as pandas has them."""

from datetime import UTC, timedelta, timezone
from zoneinfo import ZoneInfo

import dateutil.tz
import numpy as np
import pandas as pd
import pytest

from offby.inputs.periods import NO_TIME, Period

HOUR = 3_600_000_000
DAY = 24 * HOUR
# Midnight is skipped in Sao Paulo and repeated in Havana. Apia skipped a whole day.
ZONES = ["UTC", "-03:30", "America/New_York", "Europe/Berlin", "Asia/Kathmandu"]
ZONES += ["America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia"]
LENGTHS = ["15m", "1h", "7h", "1d", "36h", "1w", "2w", "1mo", "3mo", "1y"]


def ticks(*texts):
    return pd.to_datetime(list(texts), utc=True, format="ISO8601").as_unit("us").asi8


def texts(ticks, tz):
    return [t.isoformat(timespec="minutes") for t in local(ticks, tz)]


def local(ticks, tz):
    return pd.to_datetime(ticks, unit="us", utc=True).tz_convert(tz)


def keys(coded):
    return np.array(list(coded.keys))[coded.codes - coded.base]


QUARTER_HOURS = np.arange(*ticks("2010-01-01", "2013-01-01"), HOUR // 4)


@pytest.mark.parametrize("tz", ZONES)
@pytest.mark.parametrize(
    ("every", "freq"), [("1d", "D"), ("1w", "W"), ("1mo", "M"), ("3mo", "Q"), ("1y", "Y")]
)
def test_a_calendar_period_runs_from_its_first_instant_to_the_next(every, freq, tz):
    labels = local(QUARTER_HOURS, tz).tz_localize(None).to_period(freq).asi8
    groups, whole = pd.Series(QUARTER_HOURS).groupby(labels), labels > labels[0]
    whole &= labels < labels[-1]
    period = Period(every, tz)
    starts = period.starts(QUARTER_HOURS[whole])
    assert np.array_equal(starts, groups.transform("min")[whole])
    assert np.array_equal(period.ends(starts), groups.transform("max")[whole] + HOUR // 4)


@pytest.mark.parametrize("tz", ZONES)
@pytest.mark.parametrize("every", LENGTHS)
def test_pieces_are_periods_cut_at_months(every, tz):
    period = Period(every, tz)
    t = np.concatenate([QUARTER_HOURS[40_000:75_000], QUARTER_HOURS[40_000:75_000] - 1])
    t = np.random.default_rng(0).permutation(t[:: 1 if every != "15m" else 7])
    for rows in (t, np.repeat(t, 4), t[:50]):
        starts = period.starts(rows)
        assert (starts <= rows).all() and (rows < period.ends(starts)).all()
        assert np.array_equal(period.starts(period.ends(starts)), period.ends(starts))
        if period.is_cut:
            starts = np.maximum(starts, Period("1mo", tz).starts(rows))
        assert np.array_equal(keys(period.pieces(rows)), starts)
    dates = t // DAY * DAY
    assert np.array_equal(
        keys(period.pieces(dates, is_local=True)), keys(period.pieces(period.instants(dates)))
    )


def test_threads_share_a_long_column(monkeypatch):
    monkeypatch.setenv("OFFBY_THREADS", "3")
    t = np.repeat(QUARTER_HOURS, 16)
    codes, starts, _ = Period("1d").pieces(t)
    assert np.array_equal(np.array(starts)[codes], t // DAY * DAY)


def test_the_repeated_hour_is_two_periods():
    t = ticks("2024-11-03T05:30Z", "2024-11-03T06:30Z")
    hours, quarters = Period("1h", "America/New_York"), Period("6h", "America/New_York")
    assert texts(hours.starts(t), hours.tz) == ["2024-11-03T01:00-04:00", "2024-11-03T01:00-05:00"]
    assert (quarters.ends(t) - quarters.starts(t)).tolist() == [7 * HOUR] * 2


def test_hours_start_on_the_local_hour():
    starts = Period("1h", "Asia/Kolkata").starts(ticks("2024-01-01T00:00Z"))
    assert texts(starts, "Asia/Kolkata") == ["2024-01-01T05:00+05:30"]


def test_a_date_is_that_day_in_the_zone():
    period = Period("1d", "America/Sao_Paulo")
    midnights = period.instants(ticks("2018-11-03", "2018-11-04"))
    assert texts(midnights, period.tz) == ["2018-11-03T00:00-03:00", "2018-11-04T01:00-02:00"]


@pytest.mark.parametrize("weeks", [1, 2, 5])
def test_weeks_from_thursday_are_counted_from_1970(weeks):
    length = weeks * 7 * DAY
    starts = Period(f"{weeks}w", week_start="Thursday").starts(QUARTER_HOURS)
    assert np.array_equal(starts, QUARTER_HOURS // length * length)


@pytest.mark.parametrize("every", ["1ms", "1h", "1d", "1w", "99y"])
@pytest.mark.parametrize("tz", ["UTC", "Europe/Berlin"])
def test_missing_and_stray_times_cost_little(every, tz):
    t = np.append(ticks("1678-01-01", "2262-12-31", "2024-05-05"), [-(2**63), 2**63 - 1, NO_TIME])
    period = Period(every, tz)
    starts, pieces = period.starts(t), period.pieces(t)
    assert (starts[:3] <= t[:3]).all() and (t[:3] < period.ends(starts)[:3]).all()
    assert {*starts[3:], *keys(pieces)[3:], *period.ends(starts)[3:]} == {NO_TIME}
    assert len(pieces.keys) < 10
    assert keys(period.pieces(t[2:])).tolist() == keys(pieces)[2:].tolist()
    assert keys(period.pieces(t[3:])).tolist() == [NO_TIME] * 3
    assert len(period.pieces(t[:0]).codes) == len(period.starts(t[:0])) == 0


@pytest.mark.parametrize(
    ("every", "name"),
    [("60m", "1h"), ("14d", "2w"), (timedelta(days=7), "1w"), ("1y", "12mo"), ("99y", "1188mo")],
)
def test_a_length_has_one_name(every, name):
    assert Period(every).name == Period(name).name == name


@pytest.mark.parametrize(
    ("tz", "name"),
    [
        *[(utc, "UTC") for utc in (None, UTC, "utc", "Etc/UTC", "+00:00", dateutil.tz.tzutc())],
        *[(tz, "-05:00") for tz in ("-0500", "UTC-05:00", timezone(timedelta(hours=-5)))],
        *[(get("Europe/Berlin"), "Europe/Berlin") for get in (str, ZoneInfo, dateutil.tz.gettz)],
    ],
)
def test_a_zone_has_one_name(tz, name):
    assert Period("1d", tz).tz == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("soon",), "every must be a duration"),
        (("1d", "Berlin"), "no time zone 'Berlin'.*Europe/Berlin"),
        (("1d", "Europe"), "no time zone"),
        (("1d", "../x"), "no time zone"),
        (("1w", None, "mon"), "weekday"),
    ],
)
def test_a_bad_setting_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Period(*arguments)
