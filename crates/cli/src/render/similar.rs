//! How a search by similarity was made, and the pairs that it found.

use bloomgate::jobs::{Inputs, Methods, NearMethod, SemanticMethod, SimilarPair};

use super::words::{count, plural, rate, short, similarity};
use super::{lines, place, section};

/// If a pair starts with more equal characters than this, most of them are skipped.
const MOST_EQUAL_CHARACTERS: usize = 48;
/// The characters that are then kept before the first difference.
const CONTEXT: usize = 24;

/// A sentence or two for each search that was made.
pub(super) fn methods(methods: &Methods) -> String {
    lines([
        methods.near.as_ref().map_or_default(near),
        methods.semantic.as_ref().map_or_default(semantic),
    ])
}

fn near(method: &NearMethod) -> String {
    let origin = if method.shingle_chosen {
        ", chosen from the data"
    } else {
        ""
    };
    format!(
        "Near: Jaccard {} or more on {} shingles{origin}. Each match is verified; a pair right at\n\
         the threshold is missed with a chance of {}, and closer ones far less often.",
        method.threshold,
        method.shingle,
        rate(method.miss_chance)
    )
}

fn semantic(method: &SemanticMethod) -> String {
    let partitions = count(method.partitions as u64);
    let search = if method.partitions == 1 {
        "an exact search".into()
    } else if let Some(recall) = method.recall {
        let sample = plural(method.sampled, "sampled duplicate");
        format!("{partitions} partitions; recall {recall:.3} on {sample}")
    } else {
        format!("{partitions} partitions; no sampled row has a match, so recall is unknown")
    };
    format!(
        "Semantic: cosine {} or more in {} dimensions, by {search}.",
        method.cosine,
        count(method.dimensions as u64)
    )
}

/// A section with each pair on two lines: the later row, and under it the match.
pub(super) fn pairs<'a>(
    title: &str,
    pairs: impl IntoIterator<Item = &'a SimilarPair>,
    inputs: &Inputs,
) -> String {
    let mut rows = Vec::new();
    for pair in pairs {
        let skipped = characters_to_skip(&pair.target.value, &pair.source.value);
        rows.push(vec![
            String::new(),
            place(&pair.target, inputs),
            text_after(skipped, &pair.target.value),
        ]);
        rows.push(vec![
            format!("~{}", similarity(pair.similarity)),
            place_of_source(pair, inputs),
            text_after(skipped, &pair.source.value),
        ]);
    }
    section(title, "lll", rows)
}

/// How much to leave off the start of both texts, so that their first difference shows.
fn characters_to_skip(one: &str, other: &str) -> usize {
    let equal = one
        .chars()
        .zip(other.chars())
        .take_while(|(left, right)| left == right)
        .count();
    if equal > MOST_EQUAL_CHARACTERS && one != other {
        equal - CONTEXT
    } else {
        0
    }
}

fn text_after(skipped: usize, text: &str) -> String {
    if skipped == 0 {
        return short(text);
    }
    let rest: String = text.chars().skip(skipped).collect();
    format!("…{}", short(&rest))
}

/// Where the match is, with its file if that is not the later row's.
fn place_of_source(pair: &SimilarPair, inputs: &Inputs) -> String {
    let place = place(&pair.source, inputs);
    let names_the_file = inputs.files.len() > 1;
    if names_the_file || pair.source.file == pair.target.file {
        place
    } else {
        format!("{} {place}", short(&pair.source.file))
    }
}
