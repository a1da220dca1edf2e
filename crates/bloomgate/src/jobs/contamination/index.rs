//! A benchmark's word n-grams, and the search for them at every position of a document.

use bloomgate_core::text::grams;
use foldhash::HashMap;

/// The bits of the sieve for each n-gram. It stays in the cache, and most positions get no further.
const SIEVE_BITS: usize = 64;

/// The places where n-grams of one length occur among the items' words.
struct Table {
    length: usize,
    sieve: Vec<u64>,
    /// An item, and the position in it.
    places: HashMap<u64, Vec<(u32, u32)>>,
}

impl Table {
    #[inline(always)]
    fn slot(&self, gram: u64) -> (usize, u64) {
        (
            ((u128::from(gram) * self.sieve.len() as u128) >> 64) as usize,
            1 << ((gram >> 24) % 64),
        )
    }

    fn new(length: usize, places: HashMap<u64, Vec<(u32, u32)>>) -> Self {
        let mut table = Self {
            length,
            sieve: vec![0; places.len() * SIEVE_BITS / 64 + 1],
            places: HashMap::default(),
        };
        for gram in places.keys() {
            let (word, bit) = table.slot(*gram);
            table.sieve[word] |= bit;
        }
        Self { places, ..table }
    }
}

/// An item's word hashes.
pub(super) struct Item {
    pub(super) words: Vec<u64>,
    /// How many are of its first field, or 0 unless it has several.
    pub(super) first_field: usize,
}

/// The items of all benchmarks, numbered one after another.
pub(super) struct Index {
    pub(super) items: Vec<Item>,
    /// For each, its first words that are a match if they are there whole.
    openings: Vec<usize>,
    ngram: usize,
    /// The n-grams of long items, and the first words of those that must match whole.
    tables: Vec<Table>,
}

/// An item that is in a document.
pub(super) struct Hit {
    pub(super) item: usize,
    /// Which of its words lie in a matching n-gram.
    pub(super) covered: Vec<bool>,
    /// The position in the document of the first.
    pub(super) word: usize,
}

impl Index {
    pub(super) fn new(items: Vec<Item>, ngram: usize, least_words: usize) -> Self {
        // A short question counts without its choices, unless other items start with it too, as with an instruction.
        let mut starts = HashMap::<_, usize>::default();
        let firsts = || {
            items
                .iter()
                .map(|item| item.words.get(..item.first_field).unwrap_or_default())
        };
        let distinct: foldhash::HashSet<_> =
            firsts().zip(items.iter().map(|item| &item.words)).collect();
        distinct
            .into_iter()
            .for_each(|(first, _)| *starts.entry(first).or_default() += 1);
        let is_enough =
            |first: &[u64]| (least_words..ngram).contains(&first.len()) && starts[first] == 1;
        let opening = |(first, item): (&[u64], &Item)| {
            if is_enough(first) {
                first.len()
            } else {
                item.words.len()
            }
        };
        let openings: Vec<_> = firsts().zip(&items).map(opening).collect();

        let (mut long, mut short) = (
            HashMap::<_, Vec<_>>::default(),
            HashMap::<_, Vec<_>>::default(),
        );
        for ((Item { words, .. }, opening), item) in items.iter().zip(&openings).zip(0..) {
            grams(words, ngram)
                .zip(0..)
                .for_each(|(gram, at)| long.entry(gram).or_default().push((item, at)));
            if *opening < ngram {
                grams(words, least_words)
                    .take(1)
                    .for_each(|gram| short.entry(gram).or_default().push((item, 0)));
            }
        }
        let tables = [(ngram, long), (least_words, short)]
            .into_iter()
            .filter(|(_, places)| !places.is_empty());
        Self {
            items,
            openings,
            ngram,
            tables: tables
                .map(|(length, places)| Table::new(length, places))
                .collect(),
        }
    }

    /// False only if [`search`](Self::search) would find nothing.
    pub(super) fn may_find(&self, words: &[u64]) -> bool {
        self.tables.iter().any(|table| {
            grams(words, table.length).any(|gram| {
                let (slot, bit) = table.slot(gram);
                table.sieve[slot] & bit != 0 && table.places.contains_key(&gram)
            })
        })
    }

    /// The items in a document, in order.
    pub(super) fn search(&self, words: &[u64]) -> Vec<Hit> {
        let (mut hits, mut met) = (
            std::collections::BTreeMap::new(),
            foldhash::HashSet::default(),
        );
        for table in &self.tables {
            for (word, gram) in grams(words, table.length).enumerate() {
                let (slot, bit) = table.slot(gram);
                // An n-gram that a document repeats has nothing more to show.
                if table.sieve[slot] & bit == 0 || (table.length == self.ngram && !met.insert(gram))
                {
                    continue;
                }
                for (item, at) in table
                    .places
                    .get(&gram)
                    .into_iter()
                    .flatten()
                    .map(|&(item, at)| (item as usize, at as usize))
                {
                    let own = &self.items[item].words;
                    let span = match table.length == self.ngram {
                        true => at..at + self.ngram,
                        false if words[word..].starts_with(own) => 0..own.len(),
                        false => 0..self.openings[item],
                    };
                    if words[word..].starts_with(&own[span.clone()]) {
                        let first = || Hit {
                            item,
                            covered: vec![false; own.len()],
                            word,
                        };
                        hits.entry(item).or_insert_with(first).covered[span].fill(true);
                    }
                }
            }
        }
        hits.into_values().collect()
    }
}
