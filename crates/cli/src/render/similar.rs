//! How a search by similarity was made, and the pairs that it found.

use bloomgate::jobs::{Inputs, Methods, NearMethod, SemanticMethod, SimilarPair};

use super::words::{count, plural, rate, short};
use super::{place, row, section};

fn near(method: &NearMethod) -> String {
    format!(
        "Near: Jaccard {} or more on {} shingles{}. Each match is verified; a pair right at\n\
         the threshold is missed with a chance of {}, and closer ones far less often.",
        method.threshold,
        method.shingle,
        if method.shingle_chosen {
            ", chosen from the data"
        } else {
            ""
        },
        rate(method.miss_chance)
    )
}

fn semantic(method: &SemanticMethod) -> String {
    let search = match (method.partitions, method.recall) {
        (1, _) => "an exact search".into(),
        (parts, None) => {
            format!(
                "{} partitions; no sampled row has a match, so recall is unknown",
                count(parts as u64)
            )
        }
        (parts, Some(recall)) => {
            format!(
                "{} partitions; recall {recall:.3} on {}",
                count(parts as u64),
                plural(method.sampled, "sampled duplicate")
            )
        }
    };
    format!(
        "Semantic: cosine {} or more in {} dimensions, by {search}.",
        method.cosine,
        count(method.dimensions as u64)
    )
}

pub(super) fn methods(methods: &Methods) -> String {
    methods
        .near
        .iter()
        .map(near)
        .chain(methods.semantic.iter().map(semantic))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Each pair on two lines, both from shortly before their first difference.
pub(super) fn pairs<'a>(
    title: &str,
    pairs: impl IntoIterator<Item = &'a SimilarPair>,
    inputs: &Inputs,
) -> String {
    let rows = pairs.into_iter().flat_map(
        |SimilarPair {
             target,
             source,
             similarity,
         }| {
            let same = target
                .value
                .chars()
                .zip(source.value.chars())
                .take_while(|(one, other)| one == other)
                .count();
            let skipped = if same > 48 && target.value != source.value {
                same - 24
            } else {
                0
            };
            let text = |value: &str| {
                format!(
                    "{}{}",
                    if skipped > 0 { "…" } else { "" },
                    short(&value.chars().skip(skipped).collect::<String>())
                )
            };
            let elsewhere = if source.file == target.file || inputs.files.len() > 1 {
                String::new()
            } else {
                short(&source.file) + " "
            };
            [
                row([&"", &place(target, inputs), &text(&target.value)]),
                row([
                    &format!("~{:.2}", (similarity * 100.0 + 1e-9).floor() / 100.0),
                    &(elsewhere + &place(source, inputs)),
                    &text(&source.value),
                ]),
            ]
        },
    );
    section(title, "lll", rows)
}
