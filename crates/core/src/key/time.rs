//! ISO 8601 dates and timestamps.

use std::io::Write;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike};

/// A date and a time of day, in UTC if it had a zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timestamp {
    moment: NaiveDateTime,
    zoned: bool,
}

fn digits(text: &[u8]) -> Option<u32> {
    text.iter().try_fold(0, |sum, byte| {
        byte.is_ascii_digit()
            .then(|| sum * 10 + u32::from(byte - b'0'))
    })
}

impl Timestamp {
    /// Reads `YYYY-MM-DD`, then optionally `T` or a space, `hh:mm[:ss[.fraction]]` and a zone.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let ([year @ .., b'-', m1, m2, b'-', d1, d2], rest) = text.split_first_chunk::<10>()?
        else {
            return None;
        };
        let date = NaiveDate::from_ymd_opt(
            digits(year)? as i32,
            digits(&[*m1, *m2])?,
            digits(&[*d1, *d2])?,
        )?;
        let (time, zone) = match rest {
            [] => (NaiveTime::MIN, rest),
            [b'T' | b't' | b' ', clock @ ..] => parse_clock(clock)?,
            _ => return None,
        };
        let moment = date
            .and_time(time)
            .checked_sub_signed(parse_offset(zone)?)?;
        Some(Self {
            moment,
            zoned: !zone.is_empty(),
        })
    }

    /// The timestamp this long after the start of 1970.
    pub fn from_nanos(nanos: i128, zoned: bool) -> Option<Self> {
        let seconds = nanos.div_euclid(1_000_000_000).try_into().ok()?;
        let moment = DateTime::from_timestamp(seconds, nanos.rem_euclid(1_000_000_000) as u32)?;
        Some(Self {
            moment: moment.naive_utc(),
            zoned,
        })
    }

    /// Nanoseconds since the start of 1970. A time with no zone counts as UTC.
    pub fn nanos(self) -> i128 {
        i128::from(self.moment.and_utc().timestamp()) * 1_000_000_000
            + i128::from(self.moment.nanosecond())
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

    /// Appends the date, `T`, the time, and `Z` if it had a zone.
    pub fn write(self, out: &mut Vec<u8>) {
        self.write_date(out);
        out.push(b'T');
        self.write_time(out);
        out.extend(self.zoned.then_some(b'Z'));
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

fn parse_clock(text: &[u8]) -> Option<(NaiveTime, &[u8])> {
    let [h1, h2, b':', m1, m2, rest @ ..] = text else {
        return None;
    };
    let (second, nanos, rest) = match rest {
        [b':', s1, s2, b'.', rest @ ..] => {
            let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let scale = 10u32.pow(9usize.checked_sub(count).filter(|_| count > 0)? as u32);
            (
                digits(&[*s1, *s2])?,
                digits(&rest[..count])? * scale,
                &rest[count..],
            )
        }
        [b':', s1, s2, rest @ ..] => (digits(&[*s1, *s2])?, 0, rest),
        _ => (0, 0, rest),
    };
    Some((
        NaiveTime::from_hms_nano_opt(digits(&[*h1, *h2])?, digits(&[*m1, *m2])?, second, nanos)?,
        rest,
    ))
}

fn parse_offset(zone: &[u8]) -> Option<TimeDelta> {
    let (sign, hours, minutes) = match *zone {
        [] | [b'Z' | b'z'] => return Some(TimeDelta::zero()),
        [sign, h1, h2] => (sign, digits(&[h1, h2])?, 0),
        [sign, h1, h2, b':', m1, m2] | [sign, h1, h2, m1, m2] => {
            (sign, digits(&[h1, h2])?, digits(&[m1, m2])?)
        }
        _ => return None,
    };
    let offset = TimeDelta::minutes((hours * 60 + minutes).into());
    // No zone is further from UTC, and `09:00-17:00` is a span of hours.
    match sign {
        b'+' if hours <= 14 && minutes < 60 => Some(offset),
        b'-' if hours <= 12 && minutes < 60 => Some(-offset),
        _ => None,
    }
}
