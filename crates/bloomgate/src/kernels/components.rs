use bloomgate_core::KeyIndex;

use crate::{Key, Result};

/// The connected components of a graph of keys, whose edges come in batches.
#[derive(Default)]
pub struct Components {
    nodes: KeyIndex,
    /// A root is its own parent, and has the least key of its tree, whatever order the edges came in.
    parents: Vec<usize>,
}

impl Components {
    /// Joins each of `keys` to the one of `others` at its position.
    pub fn connect(&mut self, keys: &[Key], others: &[Key]) -> Result<()> {
        for (one, other) in self.numbers(keys)?.into_iter().zip(self.numbers(others)?) {
            let one = self.root(one);
            let other = self.root(other);
            let keys = self.nodes.keys();
            if keys[one] <= keys[other] {
                self.parents[other] = one;
            } else {
                self.parents[one] = other;
            }
        }
        Ok(())
    }

    /// Each key, and the least key of its component.
    pub fn groups(&mut self) -> (Vec<Key>, Vec<Key>) {
        let roots: Vec<_> = (0..self.parents.len())
            .map(|node| self.root(node))
            .collect();
        let keys = self.nodes.keys();
        (
            keys.to_vec(),
            roots.into_iter().map(|root| keys[root]).collect(),
        )
    }

    fn numbers(&mut self, keys: &[Key]) -> Result<Vec<usize>> {
        let mut numbers = Vec::with_capacity(keys.len());
        self.nodes.add_each(keys, |_, number, new| {
            numbers.push(number);
            if new {
                self.parents.push(number);
            }
        })?;
        Ok(numbers)
    }

    fn root(&mut self, mut node: usize) -> usize {
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }
}
