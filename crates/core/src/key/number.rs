//! One spelling for each number, with no digit lost.

/// The most zeros that are written out. Every `f64` fits; a larger exponent stays an exponent.
const LONGEST_RUN_OF_ZEROS: i64 = 400;

/// A number in JSON's grammar, taken apart. `007`, `+7` and `7.` are not numbers.
struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i32,
}

/// The digits that `text` starts with and the rest, or `None` if there are no such digits.
pub(super) fn split_digits(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| text.split_at(count))
}

impl<'a> Decimal<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let (whole, rest) = split_digits(text.trim_prefix(b"-"))?;
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => split_digits(rest)?,
            _ => (&[][..], rest),
        };
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', rest @ ..] => std::str::from_utf8(rest).ok()?.parse().ok()?,
            _ => return None,
        };
        if let [b'0', _, ..] = whole {
            return None;
        }
        Some(Self {
            negative: text.starts_with(b"-"),
            whole,
            fraction,
            exponent,
        })
    }

    /// Appends the significant digits, with the zeros and the point that give them their value.
    fn write(&self, out: &mut Vec<u8>) {
        let digits = || self.whole.iter().chain(self.fraction);
        let Some(leading_zeros) = digits().position(|&digit| digit != b'0') else {
            out.push(b'0');
            return;
        };
        let trailing_zeros = digits().rev().take_while(|&&digit| digit == b'0').count();
        let significant = self.whole.len() + self.fraction.len() - leading_zeros - trailing_zeros;
        if self.negative {
            out.push(b'-');
        }
        let start = out.len();
        out.extend(digits().skip(leading_zeros).take(significant));

        // The place of the point, counted from the first significant digit.
        let point = self.whole.len() as i64 - leading_zeros as i64 + i64::from(self.exponent);
        let zeros_after = point - significant as i64;
        let zeros_before = -point;
        if zeros_after > LONGEST_RUN_OF_ZEROS || zeros_before > LONGEST_RUN_OF_ZEROS {
            // 12e999
            out.push(b'e');
            write_integer(zeros_after, out);
        } else if zeros_after >= 0 {
            // 1200
            out.resize(start + point as usize, b'0');
        } else if point > 0 {
            // 1.2
            out.insert(start + point as usize, b'.');
        } else {
            // 0.0012
            let zeros = std::iter::repeat_n(b'0', zeros_before as usize);
            out.splice(start..start, b"0.".iter().copied().chain(zeros));
        }
    }
}

/// If `text` is just a decimal number, appends its canonical spelling and says true.
pub fn write_decimal(text: &[u8], out: &mut Vec<u8>) -> bool {
    let Some(number) = Decimal::parse(text) else {
        return false;
    };
    number.write(out);
    true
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
