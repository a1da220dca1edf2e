//! Many short lists of numbers in one allocation.

use std::ops::Range;

/// Lists that lie end to end.
#[derive(Default)]
pub(super) struct Lists {
    pub(super) items: Vec<u32>,
    ends: Vec<usize>,
}

impl Lists {
    pub(super) fn push(&mut self, items: impl IntoIterator<Item = u32>) {
        self.items.extend(items);
        self.ends.push(self.items.len());
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Where a list lies among the items.
    #[inline(always)]
    pub(super) fn range(&self, list: usize) -> Range<usize> {
        let start = if list == 0 { 0 } else { self.ends[list - 1] };
        start..self.ends[list]
    }

    #[inline(always)]
    pub(super) fn get(&self, list: usize) -> &[u32] {
        &self.items[self.range(list)]
    }

    /// For each of the numbers below `count`, the lists that hold it.
    pub(super) fn inverted(&self, count: usize) -> Self {
        let mut ends = vec![0; count];
        for &item in &self.items {
            ends[item as usize] += 1;
        }
        // Each count becomes its list's start, and moves to the list's end as the list is filled.
        let mut start = 0;
        for end in &mut ends {
            start += std::mem::replace(end, start);
        }
        let mut items = vec![0; self.items.len()];
        for list in 0..self.len() {
            for &item in self.get(list) {
                items[ends[item as usize]] = list as u32;
                ends[item as usize] += 1;
            }
        }
        Self { items, ends }
    }
}
