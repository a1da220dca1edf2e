use bloomgate::jobs::{DatasetPrint, FingerprintReport, Relation, Verdict};

use super::words::{count, plural, printable};
use super::{Summary, notes, paragraphs, row, section, wrote};

/// With more pairs than this, the unrelated ones are only counted.
const PAIRS_SHOWN: usize = 10;

impl Summary for FingerprintReport {
    fn summary(&self) -> String {
        let crowded = self.pairs.len() > PAIRS_SHOWN;
        let (hidden, shown): (Vec<_>, Vec<_>) = self
            .pairs
            .iter()
            .partition(|pair| crowded && pair.verdict == Verdict::Unrelated);
        let mut parts: Vec<_> = self
            .datasets
            .iter()
            .filter(|dataset| !(crowded && dataset.saved))
            .map(digests)
            .collect();
        parts.extend(shown.into_iter().map(relation));
        parts.extend(
            (!hidden.is_empty())
                .then(|| format!("Unrelated: {}", plural(hidden.len() as u64, "pair"))),
        );
        paragraphs(
            parts
                .into_iter()
                .chain([notes(&self.inputs), wrote(&self.written)]),
        )
    }
}

fn digests(dataset: &DatasetPrint) -> String {
    let rows = dataset
        .rows
        .map(|rows| format!(": {} rows", count(rows)))
        .unwrap_or_default();
    let digests = [("bytes", &dataset.digest), ("rows", &dataset.rows_digest)];
    let digests = digests
        .into_iter()
        .filter_map(|(name, digest)| Some(row([&name, digest.as_ref()?])));
    section(&(printable(&dataset.name) + &rows), "ll", digests)
}

fn relation(pair: &Relation) -> String {
    let (a, b) = (printable(&pair.a), printable(&pair.b));
    let mut text = match pair.verdict {
        Verdict::Identical => format!("{a} and {b} are identical"),
        Verdict::SameRows => format!("{a} and {b} have the same rows"),
        Verdict::Subset => format!("{a} is a subset of {b}"),
        Verdict::Superset => format!("{a} is a superset of {b}"),
        Verdict::Overlapping => format!("{a} and {b} overlap"),
        Verdict::Unrelated => format!("{a} and {b} are unrelated"),
        Verdict::Unknown => {
            format!(
                "{a} and {b}: unknown; a saved sample is too thin to tell, or rows were not read (--rows)"
            )
        }
    };
    text += if pair.renamed {
        ", under another schema"
    } else {
        ""
    };
    text += if pair.normalized {
        ", once normalised"
    } else {
        ""
    };
    let error = if pair.error > 0.0 {
        format!(", give or take {:.1} points", 100.0 * pair.error)
    } else {
        String::new()
    };
    match (pair.verdict, pair.a_in_b.zip(pair.b_in_a)) {
        (Verdict::Identical | Verdict::SameRows, _) | (_, None) => text,
        (Verdict::Unrelated, _) => text + &error,
        (_, Some((a_in_b, b_in_a))) => format!(
            "{text}\n  {:.2}% of the first is in the second, and {:.2}% of the second in the first{error}",
            100.0 * a_in_b,
            100.0 * b_in_a
        ),
    }
}
