//! A benchmark's word n-grams, and the search for them at every position of a document.

use std::collections::BTreeMap;
use std::ops::Range;

use bloomgate_core::text::grams;
use foldhash::{HashMap, HashSet};

/// The bits of the sieve for each n-gram. The sieve stays in the cache, and most positions get no further.
const SIEVE_BITS: usize = 64;

/// Where an n-gram starts among the items' words.
#[derive(Clone, Copy)]
struct GramPlace {
    item: u32,
    word: u32,
}

type Places = HashMap<u64, Vec<GramPlace>>;

/// The n-grams of one length.
struct GramTable {
    length: usize,
    sieve: Vec<u64>,
    places: Places,
}

impl GramTable {
    fn new(length: usize, places: Places) -> Self {
        let mut sieve = vec![0; places.len() * SIEVE_BITS / 64 + 1];
        for &gram in places.keys() {
            let word = sieve_word(gram, sieve.len());
            sieve[word] |= sieve_bit(gram);
        }
        Self {
            length,
            sieve,
            places,
        }
    }

    /// False only if the table lacks `gram`.
    #[inline(always)]
    fn may_have(&self, gram: u64) -> bool {
        self.sieve[sieve_word(gram, self.sieve.len())] & sieve_bit(gram) != 0
    }
}

#[inline(always)]
fn sieve_word(gram: u64, words: usize) -> usize {
    ((u128::from(gram) * words as u128) >> 64) as usize
}

#[inline(always)]
fn sieve_bit(gram: u64) -> u64 {
    1 << ((gram >> 24) % 64)
}

/// An item's word hashes.
pub(super) struct Item {
    pub(super) words: Vec<u64>,
    /// How many of the words are of the item's first field, or 0 unless it has several fields.
    pub(super) first_field: usize,
}

impl Item {
    fn first_words(&self) -> &[u64] {
        self.words.get(..self.first_field).unwrap_or_default()
    }
}

/// The items of all benchmarks, numbered one after another.
pub(super) struct Index {
    pub(super) items: Vec<Item>,
    /// For each item, how many of its first words are a match if a document has them whole.
    openings: Vec<usize>,
    ngram: usize,
    /// The n-grams of long items, and the first words of the items that must match whole.
    tables: Vec<GramTable>,
}

/// An item that is in a document.
pub(super) struct Hit {
    pub(super) item: usize,
    /// Which of the item's words lie in a matching n-gram.
    pub(super) covered: Vec<bool>,
    /// The position in the document of the first of those words.
    pub(super) word: usize,
}

/// A short question counts without its choices, unless other items start with it too, as with an
/// instruction. `short` has the lengths of such a question.
fn openings(items: &[Item], short: Range<usize>) -> Vec<usize> {
    let mut met = HashSet::default();
    let mut items_by_start = HashMap::<&[u64], usize>::default();
    for item in items {
        if met.insert((item.first_words(), &item.words)) {
            *items_by_start.entry(item.first_words()).or_default() += 1;
        }
    }
    let opening = |item: &Item| {
        let first = item.first_words();
        if short.contains(&first.len()) && items_by_start[first] == 1 {
            first.len()
        } else {
            item.words.len()
        }
    };
    items.iter().map(opening).collect()
}

impl Index {
    pub(super) fn new(items: Vec<Item>, ngram: usize, least_words: usize) -> Self {
        let openings = openings(&items, least_words..ngram);
        let mut long = Places::default();
        let mut short = Places::default();
        for (number, Item { words, .. }) in items.iter().enumerate() {
            let item = number as u32;
            for (gram, word) in grams(words, ngram).zip(0..) {
                long.entry(gram).or_default().push(GramPlace { item, word });
            }
            if openings[number] < ngram
                && let Some(gram) = grams(words, least_words).next()
            {
                short
                    .entry(gram)
                    .or_default()
                    .push(GramPlace { item, word: 0 });
            }
        }
        let mut tables = vec![
            GramTable::new(ngram, long),
            GramTable::new(least_words, short),
        ];
        tables.retain(|table| !table.places.is_empty());
        Self {
            items,
            openings,
            ngram,
            tables,
        }
    }

    /// False only if [`search`](Self::search) would find nothing.
    pub(super) fn may_find(&self, words: &[u64]) -> bool {
        self.tables.iter().any(|table| {
            grams(words, table.length)
                .any(|gram| table.may_have(gram) && table.places.contains_key(&gram))
        })
    }

    /// The items in a document, in order.
    pub(super) fn search(&self, document: &[u64]) -> Vec<Hit> {
        let mut hits = BTreeMap::new();
        let mut met = HashSet::default();
        for table in &self.tables {
            let is_ngram = table.length == self.ngram;
            for (word, gram) in grams(document, table.length).enumerate() {
                // An n-gram that a document repeats has nothing more to show.
                if !table.may_have(gram) || (is_ngram && !met.insert(gram)) {
                    continue;
                }
                for &place in table.places.get(&gram).into_iter().flatten() {
                    let Some(span) = self.matching_words(place, is_ngram, &document[word..]) else {
                        continue;
                    };
                    let item = place.item as usize;
                    let hit = hits.entry(item).or_insert_with(|| Hit {
                        item,
                        covered: vec![false; self.items[item].words.len()],
                        word,
                    });
                    hit.covered[span].fill(true);
                }
            }
        }
        hits.into_values().collect()
    }

    /// The item's words that `text` starts with, if they are enough for a match.
    fn matching_words(
        &self,
        place: GramPlace,
        is_ngram: bool,
        text: &[u64],
    ) -> Option<Range<usize>> {
        let words = &self.items[place.item as usize].words;
        let span = if is_ngram {
            place.word as usize..place.word as usize + self.ngram
        } else if text.starts_with(words) {
            0..words.len()
        } else {
            0..self.openings[place.item as usize]
        };
        text.starts_with(&words[span.clone()]).then_some(span)
    }
}
