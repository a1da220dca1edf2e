//! The digests of datasets, and how the datasets are related.

use bloomgate::jobs::{DatasetPrint, FingerprintReport, Relation, Verdict};

use super::words::{count, plural, printable};
use super::{Summary, notes, paragraphs, row, section, wrote};

/// With more pairs than this, saved fingerprints are not listed, and unrelated pairs only counted.
const MOST_PAIRS: usize = 10;

impl Summary for FingerprintReport {
    fn summary(&self) -> String {
        let is_crowded = self.pairs.len() > MOST_PAIRS;
        let mut parts = Vec::new();
        for dataset in &self.datasets {
            if !(is_crowded && dataset.saved) {
                parts.push(digests(dataset));
            }
        }
        let mut left_out = 0;
        for pair in &self.pairs {
            if is_crowded && pair.verdict == Verdict::Unrelated {
                left_out += 1;
            } else {
                parts.push(relation(pair));
            }
        }
        if left_out > 0 {
            parts.push(format!("Unrelated: {}", plural(left_out, "pair")));
        }
        parts.push(notes(&self.inputs));
        parts.push(wrote(&self.written));
        paragraphs(parts)
    }
}

fn digests(dataset: &DatasetPrint) -> String {
    let mut title = printable(&dataset.name);
    if let Some(rows) = dataset.rows {
        title += &format!(": {} rows", count(rows));
    }
    let mut rows = Vec::new();
    if let Some(digest) = &dataset.digest {
        rows.push(row([&"bytes", digest]));
    }
    if let Some(digest) = &dataset.rows_digest {
        rows.push(row([&"rows", digest]));
    }
    section(&title, "ll", rows)
}

fn relation(pair: &Relation) -> String {
    let mut text = verdict(pair);
    if pair.renamed {
        text += ", under another schema";
    }
    if pair.normalized {
        text += ", once normalised";
    }
    text + &shares(pair)
}

fn verdict(pair: &Relation) -> String {
    let first = printable(&pair.a);
    let second = printable(&pair.b);
    match pair.verdict {
        Verdict::Identical => format!("{first} and {second} are identical"),
        Verdict::SameRows => format!("{first} and {second} have the same rows"),
        Verdict::Subset => format!("{first} is a subset of {second}"),
        Verdict::Superset => format!("{first} is a superset of {second}"),
        Verdict::Overlapping => format!("{first} and {second} overlap"),
        Verdict::Unrelated => format!("{first} and {second} are unrelated"),
        Verdict::Unknown => format!(
            "{first} and {second}: unknown; a saved sample is too thin to tell, or rows were not \
             read (--rows)"
        ),
    }
}

/// How much of each dataset is in the other, as far as the verdict does not already say it.
fn shares(pair: &Relation) -> String {
    let Some((first_in_second, second_in_first)) = pair.a_in_b.zip(pair.b_in_a) else {
        return String::new();
    };
    let error = if pair.error > 0.0 {
        format!(", give or take {:.1} points", 100.0 * pair.error)
    } else {
        String::new()
    };
    match pair.verdict {
        Verdict::Identical | Verdict::SameRows => String::new(),
        Verdict::Unrelated => error,
        _ => format!(
            "\n  {:.2}% of the first is in the second, and {:.2}% of the second in the \
             first{error}",
            100.0 * first_in_second,
            100.0 * second_in_first
        ),
    }
}
