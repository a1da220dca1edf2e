//! The files of one test case: its inputs, and what the job writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bloomgate::Dataset;
use bloomgate::jobs::Vectors;
use serde_json::Value;

use crate::reference::Similarity;
use crate::rows::{Row, csv};

/// The folder, beside the inputs, that holds everything a job writes.
const OUTPUTS: &str = "outputs";

/// A temporary folder.
pub struct Folder {
    root: tempfile::TempDir,
}

impl Folder {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join(OUTPUTS)).unwrap();
        Self { root }
    }

    /// Writes an input file, and returns its path.
    pub fn input(&self, name: &str, content: &str) -> PathBuf {
        let path = self.root.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes `rows` as `NAME.csv`, and opens that file.
    pub fn dataset(&self, name: &str, rows: &[Row]) -> Dataset {
        let path = self.input(&format!("{name}.csv"), &csv(rows));
        open_with_vectors(vec![path])
    }

    /// Writes each of the `shards` as `NAME-NUMBER.csv`, and opens those files as one dataset.
    pub fn sharded_dataset(&self, name: &str, rows: &[Row], shards: Shards) -> Dataset {
        let mut paths = Vec::new();
        for number in 0..shards.count {
            let from_here = rows.iter().skip(number * shards.rows_each);
            let content = csv(from_here.take(shards.rows_each));
            paths.push(self.input(&format!("{name}-{number}.csv"), &content));
        }
        open_with_vectors(paths)
    }

    /// The path that a job is given for the output called `name`.
    pub fn output(&self, name: &str) -> PathBuf {
        self.root.path().join(OUTPUTS).join(name)
    }

    /// The text of an output.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.output(name)).unwrap()
    }

    /// The lines of an output, each as JSON.
    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        self.read(name)
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The lines of an output that holds evidence.
    pub fn evidence(&self, name: &str) -> Vec<Evidence> {
        self.json_lines(name).iter().map(Evidence::parse).collect()
    }

    /// Every file among the outputs, with its bytes escaped so that a failure can be read.
    pub fn outputs(&self) -> BTreeMap<PathBuf, String> {
        let mut files = BTreeMap::new();
        for entry in walkdir::WalkDir::new(self.root.path().join(OUTPUTS)) {
            let path = entry.unwrap().into_path();
            // The jobs of one process share a lock, and another test's job may hold this folder's
            // name for it a moment longer.
            let is_lock = path.extension().is_some_and(|ending| ending == "lock");
            if path.is_file() && !is_lock {
                let bytes = fs::read(&path).unwrap();
                files.insert(path, bytes.escape_ascii().to_string());
            }
        }
        files
    }

    pub fn clear_outputs(&self) {
        let outputs = self.root.path().join(OUTPUTS);
        fs::remove_dir_all(&outputs).unwrap();
        fs::create_dir(&outputs).unwrap();
    }
}

fn open_with_vectors(paths: Vec<PathBuf>) -> Dataset {
    let dataset = Dataset::open(paths).unwrap();
    dataset.with_vectors(Vectors::named("vector"))
}

/// How a dataset is cut into files. The last files may be short, or have no rows.
#[derive(Debug, Clone, Copy)]
pub struct Shards {
    count: usize,
    rows_each: usize,
}

impl Shards {
    pub fn new(count: usize, rows: &[Row]) -> Self {
        let rows_each = rows.len().div_ceil(count).max(1);
        Self { count, rows_each }
    }

    /// Where [`Folder::sharded_dataset`] puts a row of the dataset called `name`.
    pub fn place(self, name: &str, row: usize) -> Place {
        let file = format!("{name}-{}", row / self.rows_each);
        Place::new(&file, row % self.rows_each)
    }
}

/// A row of a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The file's name, without its folder and extension.
    pub file: String,
    pub row: usize,
}

impl Place {
    pub fn new(file: &str, row: usize) -> Self {
        let file = file.into();
        Self { file, row }
    }

    fn parse(file: &Value, row: &Value) -> Self {
        let stem = Path::new(file.as_str().unwrap()).file_stem().unwrap();
        Self::new(stem.to_str().unwrap(), row.as_u64().unwrap() as usize)
    }
}

/// A line of evidence: a row, the row that it matched, and why.
#[derive(Debug, Clone, PartialEq)]
pub struct Evidence {
    pub row: Place,
    pub matched: Place,
    pub reason: String,
    pub similarity: Similarity,
}

impl Evidence {
    fn parse(line: &Value) -> Self {
        Self {
            row: Place::parse(&line["file"], &line["row"]),
            matched: Place::parse(&line["match_file"], &line["match_row"]),
            reason: line["reason"].as_str().unwrap().into(),
            similarity: Similarity::new(line["similarity"].as_f64().unwrap()),
        }
    }
}
