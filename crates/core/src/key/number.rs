//! One spelling for each number, with no digit lost.

/// Every `f64` is written out in full; only a larger exponent stays an exponent.
const LONGEST_RUN_OF_ZEROS: i64 = 400;

/// A number in JSON's grammar, taken apart. `007`, `+7` and `7.` are not numbers.
struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i32,
}

fn split_digits(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| text.split_at(count))
}

impl<'a> Decimal<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-");
        let (whole, rest) = split_digits(unsigned.unwrap_or(text))?;
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => split_digits(rest)?,
            _ => (&[][..], rest),
        };
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', rest @ ..] => std::str::from_utf8(rest).ok()?.parse().ok()?,
            _ => return None,
        };
        let padded = whole.len() > 1 && whole[0] == b'0';
        (!padded).then_some(Self {
            negative: unsigned.is_some(),
            whole,
            fraction,
            exponent,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let all = || self.whole.iter().chain(self.fraction);
        let Some(leading) = all().position(|&digit| digit != b'0') else {
            return out.push(b'0');
        };
        let trailing = all().rev().take_while(|&&digit| digit == b'0').count();
        let count = self.whole.len() + self.fraction.len() - leading - trailing;
        if self.negative {
            out.push(b'-');
        }
        let start = out.len();
        out.extend(all().skip(leading).take(count));

        let point = self.whole.len() as i64 - leading as i64 + i64::from(self.exponent);
        let zeros_after = point - count as i64;
        if zeros_after > LONGEST_RUN_OF_ZEROS || -point > LONGEST_RUN_OF_ZEROS {
            out.push(b'e');
            write_integer(zeros_after, out);
        } else if zeros_after >= 0 {
            out.resize(start + point as usize, b'0');
        } else if point > 0 {
            out.insert(start + point as usize, b'.');
        } else {
            let zeros = std::iter::repeat_n(b'0', -point as usize);
            out.splice(start..start, [b'0', b'.'].into_iter().chain(zeros));
        }
    }
}

/// If `text` is just a decimal number, appends its canonical spelling and says true.
pub fn write_decimal(text: &[u8], out: &mut Vec<u8>) -> bool {
    Decimal::parse(text)
        .map(|number| number.write(out))
        .is_some()
}

/// Appends the text of a typed integer.
#[inline]
pub fn write_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// Appends the text of a typed float: its shortest digits, or `NaN`, `inf` or `-inf`.
pub fn write_float(number: impl zmij::Float, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(number).as_bytes();
    if !write_decimal(text, out) {
        out.extend_from_slice(text);
    }
}
