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
        (((u128::from(gram) * self.sieve.len() as u128) >> 64) as usize, 1 << ((gram >> 24) % 64))
    }

    fn new(length: usize, places: HashMap<u64, Vec<(u32, u32)>>) -> Self {
        let mut table = Self { length, sieve: vec![0; places.len() * SIEVE_BITS / 64 + 1], places: HashMap::default() };
        for gram in places.keys() {
            let (word, bit) = table.slot(*gram);
            table.sieve[word] |= bit;
        }
        Self { places, ..table }
    }
}

/// The items of all benchmarks, numbered one after another.
pub(super) struct Index {
    /// Each item's word hashes.
    pub(super) items: Vec<Vec<u64>>,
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
    pub(super) fn new(items: Vec<Vec<u64>>, ngram: usize, least_words: usize) -> Self {
        let (mut long, mut short) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for (words, item) in items.iter().zip(0..) {
            if words.len() >= ngram {
                grams(words, ngram).zip(0..).for_each(|(gram, at)| long.entry(gram).or_default().push((item, at)));
            } else {
                grams(words, least_words).take(1).for_each(|gram| short.entry(gram).or_default().push((item, 0)));
            }
        }
        let tables = [(ngram, long), (least_words, short)].into_iter().filter(|(_, places)| !places.is_empty());
        Self { items, ngram, tables: tables.map(|(length, places)| Table::new(length, places)).collect() }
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
        let (mut hits, mut met) = (std::collections::BTreeMap::new(), foldhash::HashSet::default());
        for table in &self.tables {
            for (word, gram) in grams(words, table.length).enumerate() {
                let (slot, bit) = table.slot(gram);
                // An n-gram that a document repeats has nothing more to show.
                if table.sieve[slot] & bit == 0 || (table.length == self.ngram && !met.insert(gram)) {
                    continue;
                }
                for (item, at) in
                    table.places.get(&gram).into_iter().flatten().map(|&(item, at)| (item as usize, at as usize))
                {
                    let span = at..at + self.ngram.min(self.items[item].len());
                    if words[word..].starts_with(&self.items[item][span.clone()]) {
                        let first = || Hit { item, covered: vec![false; self.items[item].len()], word };
                        hits.entry(item).or_insert_with(first).covered[span].fill(true);
                    }
                }
            }
        }
        hits.into_values().collect()
    }
}
