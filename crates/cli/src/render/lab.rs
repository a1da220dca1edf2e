//! The tour, the benchmark and the self-check.

use bloomgate_lab::{Demo, Diagnosis, Health, Insertion, SpeedReport};

use super::words::{bytes, count, percent, rate};
use super::{Summary, paragraphs, printable, row, section, table};

/// The filter's eight lanes, with the bits that are `set`, and among them those `marked`.
fn grid(set: &[u64], marked: &[u64]) -> String {
    let sign = |position| match (marked.contains(&position), set.contains(&position)) {
        (true, _) => '@',
        (_, true) => 'o',
        _ => '.',
    };
    table(
        "rl",
        (0..512)
            .step_by(64)
            .map(|first| row([&first, &(first..first + 64).map(sign).collect::<String>()])),
    )
}

impl Summary for Demo {
    fn summary(&self) -> String {
        let inserted = |Insertion {
                            key,
                            positions,
                            new,
                        }: &Insertion| {
            let positions: Vec<_> = positions
                .iter()
                .map(|position| format!("{position:3}"))
                .collect();
            row([
                &format!("{key:?}"),
                &positions.join(" "),
                if *new {
                    &"new"
                } else {
                    &"seen: all 8 were set"
                },
            ])
        };
        let first: Vec<_> = self
            .insertions
            .iter()
            .flat_map(|insertion| insertion.positions.clone())
            .collect();
        let mistake = &self.false_positive;
        let setters = mistake.positions.iter().zip(&self.set_by);
        paragraphs([
            format!(
                "1. A Bloom filter is bits; this one has {}. A key's hash picks 8 of them, one in each lane.\n   \
                 If any is clear, the key is new, and all 8 are set. The key itself is not kept.",
                self.bits
            ),
            table("lll", self.insertions.iter().map(inserted)),
            grid(&first, &[]),
            format!(
                "2. With {} keys, {} of the bits are set. A key that went in is always called seen.\n   \
                 But so is {:?}, which never did: a false positive, the first in {} tries.",
                self.keys,
                percent(self.set.len() as u64, self.bits),
                mistake.key,
                self.tries
            ),
            grid(&self.set, &mistake.positions),
            table("rl", setters.map(|(position, key)| row([position, &format!("was set by {key:?}")]))),
            "3. More bits for each key make that rarer: about 10 give 1%, and 30 give one in a million.\n   \
             A gate grows to keep the rate you ask for, and `bloomgate dedupe` confirms every drop."
                .into(),
            "4. Here is a learner behind each kind of gate.".into(),
            self.comparison.summary(),
            "Next: `bloomgate compare` on real posts, or `bloomgate inspect FILE` on your own data.".into(),
        ])
    }
}

impl Summary for SpeedReport {
    fn summary(&self) -> String {
        let header = row([
            &"gate",
            &"keys",
            &"one by one",
            &"in batches",
            &"memory",
            &"bytes a key",
        ]);
        let rows = self.gates.iter().map(|speed| {
            let [single, batched] =
                [speed.single, speed.batched].map(|rate| format!("{:.1}M/s", rate / 1e6));
            let each = format!("{:.1}", speed.bytes as f64 / speed.keys as f64);
            row([
                &speed.gate,
                &count(speed.keys),
                &single,
                &batched,
                &bytes(speed.bytes),
                &each,
            ])
        });
        let title = format!(
            "New 32-byte keys on one core (vectors: {}), filters at {}, median of five",
            self.vectors,
            rate(self.error_rate)
        );
        section(&title, "lrrrrr", [header].into_iter().chain(rows))
    }
}

impl Summary for Diagnosis {
    fn summary(&self) -> String {
        let rows = self.checks.iter().flat_map(|check| {
            let health = match check.health {
                Health::Ok => "ok",
                Health::Warning => "warning",
                Health::Failed => "FAILED",
            };
            let fix = check.fix.map(|fix| row([&"", &"", &format!("fix: {fix}")]));
            [row([&health, &check.name, &printable(&check.found)])]
                .into_iter()
                .chain(fix)
        });
        section(
            if self.healthy {
                "bloomgate can run here"
            } else {
                "Something needs fixing"
            },
            "lll",
            rows,
        )
    }
}
