//! Writes the clean splits. They are made in a hidden folder that takes its name only when it is whole.

use std::path::{Path, PathBuf};

use crate::error::InFile;
use crate::jobs::Subject;
use crate::plan::{Part, Plan};
use crate::read::split_extension;
use crate::report::{CleanSplit, DatasetPrint};
use crate::spec::{Fingerprint, Level, Near, Prep};
use crate::staging::{StagedFolder, folder_of};
use crate::{Dataset, Destination, Error, ReadOptions, Result, Session, save_files};

/// The folder, inside the hidden one, that becomes the output.
const STAGING: &str = "clean";

pub(super) fn check_free(folder: &Path) -> Result<()> {
    let is_empty_folder = || {
        folder
            .read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    };
    if folder.exists() && !is_empty_folder() {
        return Err(Error::options(format!(
            "{} is not an empty folder, and nothing is replaced; remove it or choose another",
            folder.display()
        )));
    }
    Ok(())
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
pub(super) struct StagedSplits {
    hidden: StagedFolder,
    target: PathBuf,
    written: Vec<CleanSplit>,
}

impl StagedSplits {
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

/// What is removed.
#[derive(Clone, Copy)]
pub(super) struct Cleaning<'a> {
    pub(super) fields: &'a [String],
    pub(super) near: Option<Near>,
}

/// Cleans one split after another into the hidden folder.
struct Cleaner<'a> {
    /// Where the files are now, and the folder as the user named it.
    staging: PathBuf,
    folder: &'a Path,
    settings: Cleaning<'a>,
    /// The later splits that have been cleaned and still have rows, in order.
    cleaned: Vec<(String, Dataset)>,
}

/// Later splits keep their rows, so they are cleaned first, and each earlier one against what they kept.
/// `before` has the fingerprints of the splits, for the manifest.
pub(super) fn stage(
    folder: &Path,
    plan: &Plan,
    settings: Cleaning,
    before: &[DatasetPrint],
    session: &Session,
) -> Result<StagedSplits> {
    let stems: foldhash::HashSet<String> = plan
        .parts
        .iter()
        .map(|split| stem(&split.name).to_lowercase())
        .collect();
    if stems.len() < plan.parts.len() {
        return Err(Error::options(
            "two splits would be written under one name; name them as NAME=FILE",
        ));
    }
    let target = folder
        .canonicalize()
        .or_else(|_| std::path::absolute(folder))
        .in_file(folder.display())?;
    let hidden =
        StagedFolder::inside(target.parent().unwrap_or(&target)).in_file(folder.display())?;
    let mut cleaner = Cleaner {
        staging: hidden.path().join(STAGING),
        folder,
        settings,
        cleaned: Vec::new(),
    };
    let mut written = Vec::new();
    for split in plan.parts.iter().rev() {
        written.insert(0, cleaner.clean(split, session)?);
    }
    cleaner.write_manifest(before, &written, session)?;
    session.check()?;
    Ok(StagedSplits {
        hidden,
        target,
        written,
    })
}

impl Cleaner<'_> {
    fn final_name(&self, path: &Path) -> String {
        let within = path.strip_prefix(&self.staging).unwrap_or(path);
        self.folder.join(within).display().to_string()
    }

    fn clean(&mut self, split: &Part, session: &Session) -> Result<CleanSplit> {
        let dataset = &split.dataset;
        let stem = stem(&split.name);
        let ending = match &dataset.inputs[..] {
            [only] if only.path().is_none() => ".parquet",
            [only] if only.folder.is_none() => split_extension(&only.name).1,
            _ => std::path::MAIN_SEPARATOR_STR,
        };
        let path = self.staging.join(format!("{stem}{ending}"));
        let evidence = self.staging.join("removed").join(format!("{stem}.jsonl"));
        let prep = Prep {
            fields: self.settings.fields.to_vec(),
            near: self.settings.near,
            against: self.later_splits(),
            write: Destination::Path(path.clone()),
            dropped: Some(evidence.clone()),
            ..Prep::default()
        };
        let report = prep.run(dataset, session)?;

        if report.kept > 0 {
            // Shards are listed as they were written, since their folder may also hold rows that were set aside.
            let mut files: Vec<PathBuf> = report.written.iter().map(PathBuf::from).collect();
            if dataset.own_label().is_some() {
                files = vec![path.clone()];
            }
            let mut clean =
                Dataset::open_with(files, dataset.options.clone())?.expecting(&dataset.expected);
            for input in &mut clean.inputs {
                input.name = input.path().map_or_default(|path| self.final_name(path));
            }
            self.cleaned.insert(0, (split.name.clone(), clean));
        }
        Ok(CleanSplit {
            split: split.name.clone(),
            path: self.final_name(&path),
            evidence: self.final_name(&evidence),
            kept: report.kept,
            duplicates: report.dropped - report.dropped_against,
            leaks: report.dropped_against,
        })
    }

    /// The rows that the later splits kept, as one dataset.
    fn later_splits(&self) -> Option<Dataset> {
        let mut all = Dataset::default();
        for (_, later) in &self.cleaned {
            all.inputs.extend_from_slice(&later.inputs);
            // Splits from memory have no overrides, and those from files share theirs.
            if later.options != ReadOptions::default() {
                all.options = later.options.clone();
            }
        }
        if all.inputs.is_empty() {
            None
        } else {
            Some(all)
        }
    }

    fn write_manifest(
        &self,
        before: &[DatasetPrint],
        written: &[CleanSplit],
        session: &Session,
    ) -> Result<()> {
        let job = Fingerprint {
            rows: true,
            ..Fingerprint::default()
        };
        let mut after = Vec::new();
        for (name, dataset) in &self.cleaned {
            after.extend(
                job.run(&[Subject::new(name, dataset.clone())], session)?
                    .datasets,
            );
        }
        let Cleaning { fields, near } = self.settings;
        let manifest = serde_json::json!({
            "bloomgate": env!("CARGO_PKG_VERSION"),
            "settings": {
                "fields": fields,
                "duplicates": if near.is_some() { Level::Near } else { Level::Exact },
                "leaks": if near.is_some() { Level::Near } else { Level::Normalized },
                "near": near.map(|near| serde_json::json!({"threshold": near.threshold, "shingle": near.shingle})),
            },
            "inputs": before,
            "outputs": after,
            "splits": written,
        });
        save_files([(
            self.staging.join("manifest.json"),
            format!("{manifest:#}\n"),
        )])?;
        Ok(())
    }
}
