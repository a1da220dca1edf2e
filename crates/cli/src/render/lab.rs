//! The tour, the benchmark and the self-check.

use bloomgate_lab::{Demo, Diagnosis, Health, Insertion, SpeedReport};

use super::words::{bytes, count, percent, rate};
use super::{Summary, paragraphs, printable, row, section, table};

/// The tour's filter is one cache line, in this many lanes.
const LANES: u64 = 8;
const LANE_BITS: u64 = 64;

impl Summary for Demo {
    fn summary(&self) -> String {
        paragraphs([
            first_keys(self),
            false_positive(self),
            "3. More bits for each key make that rarer: about 10 give 1%, and 30 give one in a \
             million.\n   \
             A gate grows to keep the rate you ask for, and `bloomgate dedupe` confirms every drop."
                .into(),
            "4. Here is a learner behind each kind of gate.".into(),
            self.comparison.summary(),
            "Next: `bloomgate compare` on real posts, or `bloomgate inspect FILE` on your own data."
                .into(),
        ])
    }
}

/// The tour's first step: a few keys, and the bits that they set.
fn first_keys(demo: &Demo) -> String {
    let introduction = format!(
        "1. A Bloom filter is bits; this one has {}. A key's hash picks 8 of them, one in each \
         lane.\n   \
         If any is clear, the key is new, and all 8 are set. The key itself is not kept.",
        demo.bits
    );
    let mut rows = Vec::new();
    let mut set = Vec::new();
    for insertion in &demo.insertions {
        rows.push(insertion_row(insertion));
        set.extend(&insertion.positions);
    }
    paragraphs([introduction, table("lll", rows), grid(&set, &[])])
}

fn insertion_row(insertion: &Insertion) -> Vec<String> {
    let positions: Vec<_> = insertion
        .positions
        .iter()
        .map(|position| format!("{position:3}"))
        .collect();
    let answer = if insertion.new {
        "new"
    } else {
        "seen: all 8 were set"
    };
    row([
        &format!("{:?}", insertion.key),
        &positions.join(" "),
        &answer,
    ])
}

/// The tour's second step: a key that the filter mistakes, and the keys that set its bits.
fn false_positive(demo: &Demo) -> String {
    let mistake = &demo.false_positive;
    let introduction = format!(
        "2. With {} keys, {} of the bits are set. A key that went in is always called seen.\n   \
         But so is {:?}, which never did: a false positive, the first in {} tries.",
        demo.keys,
        percent(demo.set.len() as u64, demo.bits),
        mistake.key,
        demo.tries
    );
    let mut setters = Vec::new();
    for (position, key) in mistake.positions.iter().zip(&demo.set_by) {
        setters.push(row([position, &format!("was set by {key:?}")]));
    }
    paragraphs([
        introduction,
        grid(&demo.set, &mistake.positions),
        table("rl", setters),
    ])
}

/// The filter's lanes, with the bits that are `set`, and among them those that are `marked`.
fn grid(set: &[u64], marked: &[u64]) -> String {
    let sign = |position: u64| {
        if marked.contains(&position) {
            '@'
        } else if set.contains(&position) {
            'o'
        } else {
            '.'
        }
    };
    let mut rows = Vec::new();
    for lane in 0..LANES {
        let first = lane * LANE_BITS;
        let signs: String = (first..first + LANE_BITS).map(sign).collect();
        rows.push(row([&first, &signs]));
    }
    table("rl", rows)
}

impl Summary for SpeedReport {
    fn summary(&self) -> String {
        let title = format!(
            "New 32-byte keys on one core (vectors: {}), filters at {}, median of five",
            self.vectors,
            rate(self.error_rate)
        );
        let header = row([
            &"gate",
            &"keys",
            &"one by one",
            &"in batches",
            &"memory",
            &"bytes a key",
        ]);
        let mut rows = vec![header];
        for speed in &self.gates {
            let bytes_a_key = speed.bytes as f64 / speed.keys as f64;
            rows.push(row([
                &speed.gate,
                &count(speed.keys),
                &millions_a_second(speed.single),
                &millions_a_second(speed.batched),
                &bytes(speed.bytes),
                &format!("{bytes_a_key:.1}"),
            ]));
        }
        section(&title, "lrrrrr", rows)
    }
}

fn millions_a_second(keys_a_second: f64) -> String {
    format!("{:.1}M/s", keys_a_second / 1e6)
}

impl Summary for Diagnosis {
    fn summary(&self) -> String {
        let title = if self.healthy {
            "bloomgate can run here"
        } else {
            "Something needs fixing"
        };
        let mut rows = Vec::new();
        for check in &self.checks {
            let health = match check.health {
                Health::Ok => "ok",
                Health::Warning => "warning",
                Health::Failed => "FAILED",
            };
            rows.push(row([&health, &check.name, &printable(&check.found)]));
            if let Some(fix) = &check.fix {
                rows.push(row([&"", &"", &format!("fix: {fix}")]));
            }
        }
        section(title, "lll", rows)
    }
}
