//! Made-up texts on three topics, as many as the real corpus has.

use super::{Corpus, Row};
use crate::draw;

const TOPICS: [&str; 3] = ["alpha", "beta", "gamma"];
const WORDS: u64 = 60;

fn row(number: u64) -> Row {
    let topic = draw(number, 0, TOPICS.len());
    // Most words are common to all, and a topical word is often another topic's, so that mistakes happen.
    let word = |nth: u64| match draw(number, 2 * nth, 100) {
        ..12 => format!("{}{}", TOPICS[topic], draw(number, 2 * nth + 1, 40)),
        12..36 => format!(
            "{}{}",
            TOPICS[nth as usize % 3],
            draw(number, 2 * nth + 1, 40)
        ),
        _ => format!("common{}", draw(number, 2 * nth + 1, 2000)),
    };
    Row {
        text: (1..=WORDS).map(word).collect::<Vec<_>>().join(" "),
        label: TOPICS[topic].into(),
    }
}

pub(super) fn corpus() -> Corpus {
    let (train, test) = (
        (0..1777).map(row).collect(),
        (1777..1777 + 1182).map(row).collect(),
    );
    Corpus {
        name: "synthetic texts (made up, not real data)".into(),
        synthetic: true,
        train,
        test,
        skipped: 0,
    }
}
