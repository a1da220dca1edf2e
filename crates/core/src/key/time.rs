//! ISO 8601 dates and timestamps.

use std::io::Write;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

use super::number::split_digits;

const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// The digits of a fraction of a second that nanoseconds hold.
const MOST_FRACTION_DIGITS: usize = 9;
// No zone is further from UTC than these, and `09:00-17:00` is a span of hours.
const MOST_HOURS_EAST: u32 = 14;
const MOST_HOURS_WEST: u32 = 12;

/// A date and a time of day, in UTC if it had a zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timestamp {
    moment: NaiveDateTime,
    zoned: bool,
}

impl Timestamp {
    /// Reads `YYYY-MM-DD`, then optionally `T` or a space, `hh:mm[:ss[.fraction]]` and a zone.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (date, rest) = parse_date(text)?;
        let (time, zone) = match rest {
            [] => (NaiveTime::MIN, rest),
            [b'T' | b't' | b' ', clock @ ..] => parse_clock(clock)?,
            _ => return None,
        };
        let offset = parse_offset(zone)?;
        let moment = date.and_time(time).checked_sub_signed(offset)?;
        Some(Self {
            moment,
            zoned: !zone.is_empty(),
        })
    }

    /// The timestamp this long after the start of 1970.
    pub fn from_nanos(nanos: i128, zoned: bool) -> Option<Self> {
        let seconds = nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
        let fraction = nanos.rem_euclid(NANOS_PER_SECOND) as u32;
        let moment = DateTime::from_timestamp(seconds, fraction)?;
        Some(Self {
            moment: moment.naive_utc(),
            zoned,
        })
    }

    /// Nanoseconds since the start of 1970. A time with no zone counts as UTC.
    pub fn nanos(self) -> i128 {
        let seconds = self.moment.and_utc().timestamp();
        i128::from(seconds) * NANOS_PER_SECOND + i128::from(self.moment.nanosecond())
    }

    /// Appends `YYYY-MM-DD`.
    pub fn write_date(self, out: &mut Vec<u8>) {
        let date = self.moment.date();
        let _ = write!(
            out,
            "{:04}-{:02}-{:02}",
            date.year(),
            date.month(),
            date.day()
        );
    }

    /// Appends `hh:mm:ss`, and the fraction of a second without its final zeros.
    pub fn write_time(self, out: &mut Vec<u8>) {
        let time = self.moment.time();
        let _ = write!(
            out,
            "{:02}:{:02}:{:02}",
            time.hour(),
            time.minute(),
            time.second()
        );
        if time.nanosecond() != 0 {
            let _ = write!(out, ".{:09}", time.nanosecond());
            while out.pop_if(|digit| *digit == b'0').is_some() {}
        }
    }

    /// Appends the date, `T`, the time, and `Z` if the timestamp had a zone.
    pub fn write(self, out: &mut Vec<u8>) {
        self.write_date(out);
        out.push(b'T');
        self.write_time(out);
        if self.zoned {
            out.push(b'Z');
        }
    }

    /// As [`write`](Self::write), but a local midnight is its date, which is how pandas saves it.
    pub(super) fn write_normalized(self, out: &mut Vec<u8>) {
        if self.zoned || self.moment.time() != NaiveTime::MIN {
            self.write(out);
        } else {
            self.write_date(out);
        }
    }
}

/// The value of a few decimal digits, or `None` if a byte is no digit.
fn digits(text: &[u8]) -> Option<u32> {
    let mut value = 0;
    for byte in text {
        if !byte.is_ascii_digit() {
            return None;
        }
        value = value * 10 + u32::from(byte - b'0');
    }
    Some(value)
}

/// Reads `YYYY-MM-DD`, and also returns the rest of `text`.
fn parse_date(text: &[u8]) -> Option<(NaiveDate, &[u8])> {
    let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, ref rest @ ..] = *text else {
        return None;
    };
    let year = digits(&[y1, y2, y3, y4])?;
    let month = digits(&[m1, m2])?;
    let day = digits(&[d1, d2])?;
    Some((NaiveDate::from_ymd_opt(year as i32, month, day)?, rest))
}

/// Reads `hh:mm[:ss[.fraction]]`, and also returns the rest of `text`.
fn parse_clock(text: &[u8]) -> Option<(NaiveTime, &[u8])> {
    let [h1, h2, b':', m1, m2, ref rest @ ..] = *text else {
        return None;
    };
    let hour = digits(&[h1, h2])?;
    let minute = digits(&[m1, m2])?;
    let [b':', s1, s2, ref rest @ ..] = *rest else {
        return Some((NaiveTime::from_hms_opt(hour, minute, 0)?, rest));
    };
    let second = digits(&[s1, s2])?;
    let (nanos, rest) = parse_fraction(rest)?;
    let time = NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?;
    Some((time, rest))
}

/// Reads `[.fraction]` as nanoseconds, and also returns the rest of `text`.
fn parse_fraction(text: &[u8]) -> Option<(u32, &[u8])> {
    let Some(after_point) = text.strip_prefix(b".") else {
        return Some((0, text));
    };
    let (fraction, rest) = split_digits(after_point)?;
    let missing_digits = MOST_FRACTION_DIGITS.checked_sub(fraction.len())?;
    let nanos = digits(fraction)? * 10u32.pow(missing_digits as u32);
    Some((nanos, rest))
}

/// Reads all of `zone` as a distance from UTC: nothing, `Z`, or a sign and `hh[[:]mm]`.
fn parse_offset(zone: &[u8]) -> Option<TimeDelta> {
    if matches!(zone, [] | [b'Z' | b'z']) {
        return Some(TimeDelta::zero());
    }
    let [sign, h1, h2, ref rest @ ..] = *zone else {
        return None;
    };
    let hours = digits(&[h1, h2])?;
    let minutes = match *rest {
        [] => 0,
        [b':', m1, m2] | [m1, m2] => digits(&[m1, m2])?,
        _ => return None,
    };
    if minutes >= 60 {
        return None;
    }
    let offset = TimeDelta::minutes((hours * 60 + minutes).into());
    match sign {
        b'+' if hours <= MOST_HOURS_EAST => Some(offset),
        b'-' if hours <= MOST_HOURS_WEST => Some(-offset),
        _ => None,
    }
}
