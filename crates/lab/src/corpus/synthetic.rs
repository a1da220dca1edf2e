//! Made-up texts on three topics, as many as the real corpus has.

use super::{Corpus, Row};
use crate::random::draw;

const TRAINING_ROWS: u64 = 1777;
const TEST_ROWS: u64 = 1182;
const WORDS_PER_ROW: u64 = 60;

const TOPICS: [&str; 3] = ["alpha", "beta", "gamma"];
const WORDS_PER_TOPIC: usize = 40;
const COMMON_WORDS: usize = 2000;
/// The percentage of a row's words that are taken from the row's own topic.
const OWN_TOPIC_PERCENT: usize = 12;
/// The percentage that are taken from each topic in turn, so that the learner makes mistakes. The
/// other words are common to all topics.
const ANY_TOPIC_PERCENT: usize = 24;

pub(super) fn corpus() -> Corpus {
    Corpus {
        name: "synthetic texts (made up, not real data)".into(),
        synthetic: true,
        train: (0..TRAINING_ROWS).map(row).collect(),
        test: (TRAINING_ROWS..TRAINING_ROWS + TEST_ROWS)
            .map(row)
            .collect(),
        skipped: 0,
    }
}

/// The row with this number, which is also the seed of its random numbers.
fn row(seed: u64) -> Row {
    let topic = TOPICS[draw(seed, 0, TOPICS.len())];
    let words: Vec<_> = (1..=WORDS_PER_ROW)
        .map(|nth| word(seed, nth, topic))
        .collect();
    Row {
        text: words.join(" "),
        label: topic.into(),
    }
}

/// The `nth` word of a row on `topic`, counted from 1. Each word takes two random numbers.
fn word(seed: u64, nth: u64, topic: &str) -> String {
    let percentile = draw(seed, 2 * nth, 100);
    let one_of = |stem: &str, choices| format!("{stem}{}", draw(seed, 2 * nth + 1, choices));
    if percentile < OWN_TOPIC_PERCENT {
        one_of(topic, WORDS_PER_TOPIC)
    } else if percentile < OWN_TOPIC_PERCENT + ANY_TOPIC_PERCENT {
        one_of(TOPICS[nth as usize % TOPICS.len()], WORDS_PER_TOPIC)
    } else {
        one_of("common", COMMON_WORDS)
    }
}
