//! Writes the clean splits. They are made in a hidden folder that takes its name only when it is whole.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Splits, fingerprints};
use crate::error::InFile;
use crate::jobs::{DatasetPrint, Near, Prep};
use crate::read::split_extension;
use crate::staging::{StagedFolder, folder_of};
use crate::{Dataset, Destination, Error, ReadOptions, Result, Session, save_files};

/// The folder, inside the hidden one, that becomes the output.
const STAGING: &str = "clean";

/// A split that was written.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CleanSplit {
    /// Its name.
    pub split: String,
    /// Its file or folder.
    pub path: String,
    /// A line of JSON for each row that was removed.
    pub evidence: String,
    /// Rows kept.
    pub kept: u64,
    /// Rows removed as duplicates within it.
    pub duplicates: u64,
    /// Rows removed because a later split has them.
    pub leaks: u64,
}

pub(super) fn check_free(folder: &Path) -> Result<()> {
    match folder.exists()
        && !folder
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    {
        true => Err(Error::options(format!(
            "{} is not an empty folder, and nothing is replaced; remove it or choose another",
            folder.display()
        ))),
        false => Ok(()),
    }
}

/// A split's name as that of a file. One that was given as a bare path is named after its file.
fn stem(name: &str) -> String {
    let file = Path::new(name)
        .file_name()
        .map_or(name.into(), |file| file.to_string_lossy());
    let bare = if crate::Format::of_name(&file).is_some() {
        split_extension(&file).0
    } else {
        &file
    };
    bare.replace(
        |sign: char| !sign.is_alphanumeric() && !"-_".contains(sign),
        "_",
    )
}

/// The clean splits in their hidden folder. Dropping this removes them.
pub(super) struct Staged {
    hidden: StagedFolder,
    target: PathBuf,
    written: Vec<CleanSplit>,
}

impl Staged {
    /// Gives the folder its name.
    pub(super) fn commit(self) -> Result<Vec<CleanSplit>> {
        // Some systems will not rename onto an empty folder.
        let _ = std::fs::remove_dir(&self.target);
        std::fs::rename(self.hidden.path().join(STAGING), &self.target)
            .in_file(self.target.display())?;
        crate::system::sync_folder(folder_of(&self.target));
        Ok(self.written)
    }
}

/// Later splits keep their rows, so they are cleaned first, and each earlier one against what they kept.
pub(super) fn stage(
    folder: &Path,
    splits: &Splits,
    (fields, near): (&[String], Option<Near>),
    before: &[DatasetPrint],
    session: &Session,
) -> Result<Staged> {
    let stems: Vec<_> = splits.iter().map(|(name, _)| stem(name)).collect();
    if stems
        .iter()
        .map(|stem| stem.to_lowercase())
        .collect::<foldhash::HashSet<_>>()
        .len()
        < stems.len()
    {
        return Err(Error::options(
            "two splits would be written under one name; name them as NAME=FILE",
        ));
    }
    let target = folder
        .canonicalize()
        .or_else(|_| std::path::absolute(folder))
        .in_file(folder.display())?;
    let parent = target.parent().unwrap_or(&target);
    let hidden = StagedFolder::inside(parent).in_file(folder.display())?;
    let staging = &hidden.path().join(STAGING);
    let final_name = |path: &Path| {
        folder
            .join(path.strip_prefix(staging).unwrap_or(path))
            .display()
            .to_string()
    };

    let (mut written, mut cleaned) = (Vec::new(), Vec::<(String, Dataset)>::new());
    for ((name, dataset), stem) in splits.iter().zip(&stems).rev() {
        let ending = match &dataset.inputs[..] {
            [only] if only.folder.is_none() && only.path().is_some() => {
                split_extension(&only.name).1
            }
            [only] if only.path().is_none() => ".parquet",
            _ => std::path::MAIN_SEPARATOR_STR,
        };
        let (path, evidence) = (
            staging.join(format!("{stem}{ending}")),
            staging.join("removed").join(format!("{stem}.jsonl")),
        );
        let later = cleaned
            .iter()
            .flat_map(|(_, later)| later.inputs.clone())
            .collect::<Vec<_>>();
        // Splits from memory have no overrides, and those from files share theirs.
        let options = cleaned
            .iter()
            .map(|(_, later)| later.options.clone())
            .find(|own| *own != ReadOptions::default());
        let against = (!later.is_empty()).then(|| Dataset {
            inputs: later,
            options: options.unwrap_or_default(),
            ..Dataset::default()
        });
        let (write, dropped) = (Destination::Path(path.clone()), Some(evidence.clone()));
        let report = Prep {
            fields: fields.into(),
            near,
            against,
            write,
            dropped,
            ..Prep::default()
        }
        .run(dataset, session)?;
        // Its files are listed as they were written, since a folder may also hold rows that were set aside.
        if report.kept > 0 {
            let files = if dataset.own_label().is_some() {
                vec![path.clone()]
            } else {
                report.written.iter().map(PathBuf::from).collect()
            };
            let mut clean = Dataset::open_with(files, dataset.options.clone())?.expecting(fields);
            clean
                .inputs
                .iter_mut()
                .for_each(|input| input.name = input.path().map_or(String::new(), final_name));
            cleaned.insert(0, (name.clone(), clean));
        }
        let (kept, leaks) = (report.kept, report.dropped_against);
        let (path, evidence) = (final_name(&path), final_name(&evidence));
        written.insert(
            0,
            CleanSplit {
                split: name.clone(),
                path,
                evidence,
                kept,
                duplicates: report.dropped - leaks,
                leaks,
            },
        );
    }
    let manifest = serde_json::json!({
        "bloomgate": env!("CARGO_PKG_VERSION"),
        "settings": {
            "fields": fields,
            "duplicates": if near.is_some() { "near" } else { "exact" },
            "leaks": if near.is_some() { "near" } else { "normalized" },
            "near": near.map(|near| serde_json::json!({"threshold": near.threshold, "shingle": near.shingle})),
        },
        "inputs": before,
        "outputs": fingerprints(&cleaned, session)?,
        "splits": written,
    });
    save_files([(staging.join("manifest.json"), format!("{manifest:#}\n"))])?;
    session.check()?;
    Ok(Staged {
        hidden,
        target,
        written,
    })
}
