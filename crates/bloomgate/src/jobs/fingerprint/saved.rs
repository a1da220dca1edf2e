//! What stands in for a dataset, and its file. `docs/formats.md` specifies the bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::content::{Sum, WAYS};
use crate::error::InFile;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"BLOOMFP\n";
const VERSION: u32 = 1;
/// Four samples of this size keep the file under 100 KB.
pub(super) const SAMPLE_SIZE: usize = 3000;
const LARGEST_FILE: u64 = 100_000;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Print {
    /// BLAKE3 of the dataset's bytes.
    pub(super) digest: Option<blake3::Hash>,
    pub(super) content: Option<Content>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Content {
    /// All rows, those with no key among them.
    pub(super) rows: u64,
    /// A hash of the column names.
    pub(super) schema: u128,
    /// A hash of the fields that were chosen; 0 for whole rows.
    pub(super) fields: u128,
    /// A hash of what each column holds, whatever it is called.
    pub(super) columns: u128,
    /// For each of the [`WAYS`].
    pub(super) sums: [Sum; 4],
    /// The smallest hashes of the rows, rising: a uniform sample that another dataset can repeat.
    pub(super) samples: [Vec<u64>; 4],
}

pub(super) fn is_saved(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && start == *MAGIC
}

impl Print {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.extend(VERSION.to_le_bytes());
        out.push(self.digest.is_some().into());
        out.push(self.content.is_some().into());
        if let Some(digest) = self.digest {
            out.extend(digest.as_bytes());
        }
        if let Some(content) = &self.content {
            out.extend(content.rows.to_le_bytes());
            out.extend(content.schema.to_le_bytes());
            out.extend(content.fields.to_le_bytes());
            out.extend(content.columns.to_le_bytes());
            for (sum, sample) in content.sums.iter().zip(&content.samples) {
                out.extend(sum.rows.to_le_bytes());
                out.extend(sum.keys.to_le_bytes());
                out.extend((sample.len() as u32).to_le_bytes());
                out.extend(sample.iter().flat_map(|hash| hash.to_le_bytes()));
            }
        }
        let checksum = blake3::hash(&out);
        out.extend(checksum.as_bytes());
        out
    }

    pub(super) fn load(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        let file = File::open(path).in_file(&name)?;
        file.take(LARGEST_FILE)
            .read_to_end(&mut bytes)
            .in_file(&name)?;
        let mut rest = bytes.get(MAGIC.len()..).unwrap_or_default();
        if let Some(version) = take(&mut rest).map(u32::from_le_bytes)
            && version != VERSION
        {
            let problem = format!(
                "this fingerprint has format version {version}; upgrade bloomgate to read it"
            );
            return Err(Error::data(&name, None, problem));
        }
        if let Some((body, checksum)) = bytes.split_last_chunk::<{ blake3::OUT_LEN }>()
            && blake3::hash(body) == *checksum
            && let Some(print) = Self::decode(rest)
        {
            return Ok(print);
        }
        Err(Error::data(
            &name,
            None,
            "this fingerprint is damaged or cut short",
        ))
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let rest = &mut bytes;
        let [has_digest, has_content] = take(rest)?;
        let digest = if has_digest == 1 {
            Some(take::<32>(rest)?.into())
        } else {
            None
        };
        if has_content == 0 {
            return Some(Self {
                digest,
                content: None,
            });
        }
        let mut content = Content {
            rows: u64::from_le_bytes(take(rest)?),
            schema: u128::from_le_bytes(take(rest)?),
            fields: u128::from_le_bytes(take(rest)?),
            columns: u128::from_le_bytes(take(rest)?),
            ..Content::default()
        };
        for way in 0..WAYS.len() {
            content.sums[way] = Sum {
                rows: u64::from_le_bytes(take(rest)?),
                keys: u128::from_le_bytes(take(rest)?),
            };
            let count = u32::from_le_bytes(take(rest)?);
            content.samples[way] = (0..count)
                .map(|_| take(rest).map(u64::from_le_bytes))
                .collect::<Option<_>>()?;
        }
        Some(Self {
            digest,
            content: Some(content),
        })
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
