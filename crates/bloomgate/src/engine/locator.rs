//! From a row's number in the dataset to its file and its number there.

use super::InputSummary;
use crate::Dataset;
use crate::read::Rows;

#[derive(Debug, Default)]
pub(crate) struct Locator {
    /// The name of each file, already quoted as JSON.
    names: Vec<String>,
    /// The number in the dataset of each file's first row.
    starts: Vec<u64>,
}

impl Locator {
    pub(super) fn of_files(files: &[InputSummary]) -> Self {
        Self {
            names: files.iter().map(|file| json_string(&file.file)).collect(),
            starts: files.iter().map(|file| file.first_row).collect(),
        }
    }

    /// A locator for a first pass, which learns where files start from [`follow`](Self::follow).
    pub(crate) fn following(dataset: &Dataset) -> Self {
        let names = dataset.inputs.iter().map(|input| json_string(&input.name));
        Self {
            names: names.collect(),
            starts: Vec::new(),
        }
    }

    /// Takes note of the next chunk of the pass.
    pub(crate) fn follow(&mut self, rows: &Rows) {
        if self.starts.len() == rows.chunk.source.index {
            self.starts.push(rows.place.in_dataset);
        }
    }

    /// The name of the row's file, as JSON, and the row's number in that file.
    pub(crate) fn locate(&self, row: u64) -> (&str, u64) {
        let file = self.starts.partition_point(|&start| start <= row) - 1;
        (&self.names[file], row - self.starts[file])
    }
}

fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
