//! BLAKE3 of a dataset's bytes, on every core.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use blake3::hazmat::{
    ChainingValue, HasherExt, Mode, merge_subtrees_non_root, merge_subtrees_root,
};
use blake3::{Hash, Hasher};

use crate::engine::map_parallel;
use crate::error::InFile;
use crate::read::Input;
use crate::{Dataset, Result, Session};

/// A power of two, so that each piece is a subtree of BLAKE3's own tree.
const PIECE: u64 = 8 << 20;

/// One file's digest is what `b3sum` prints. That of several is the digest of their digests.
/// `None` for data that is not in files.
pub(super) fn digest(dataset: &Dataset, session: &Session) -> Result<Option<Hash>> {
    if dataset.inputs.iter().any(|input| input.path().is_none()) {
        return Ok(None);
    }
    session.progress.begin("hashing", dataset.bytes());
    let count = |input: &Input| input.bytes.unwrap_or(0).div_ceil(PIECE).max(1);
    let pieces: Vec<_> = dataset
        .inputs
        .iter()
        .flat_map(|input| (0..count(input)).map(move |piece| (input, piece)))
        .collect();
    let hashed = map_parallel(pieces.len(), session, |at| {
        let (input, piece) = pieces[at];
        let hasher = hash_piece(input, piece * PIECE).in_file(&input.name)?;
        session.progress.advance(hasher.count());
        Ok(if count(input) == 1 {
            hasher.finalize().into()
        } else {
            hasher.finalize_non_root()
        })
    })?;
    let mut rest = &hashed[..];
    let mut file_digest = |input| match rest
        .split_off(..count(input) as usize)
        .expect("a hash for each piece")
    {
        [whole] => Hash::from(*whole),
        pieces => halves(pieces, |left, right| {
            merge_subtrees_root(left, right, Mode::Hash)
        }),
    };
    Ok(Some(match &dataset.inputs[..] {
        [only] => file_digest(only),
        several => several
            .iter()
            .fold(&mut Hasher::new(), |all, input| {
                all.update(file_digest(input).as_bytes())
            })
            .finalize(),
    }))
}

fn hash_piece(input: &Input, offset: u64) -> std::io::Result<Hasher> {
    let (mut file, mut hasher) = (File::open(input.path().expect("a file"))?, Hasher::new());
    file.seek(SeekFrom::Start(offset))?;
    hasher
        .set_input_offset(offset)
        .update_reader(file.take(PIECE))?;
    if offset > 0 && hasher.count() == 0 {
        return Err(std::io::Error::other(
            "the file changed while it was being read",
        ));
    }
    Ok(hasher)
}

/// Joins two or more subtrees: the left side takes the largest power of two that leaves some over.
fn halves<T>(pieces: &[ChainingValue], join: impl Fn(&ChainingValue, &ChainingValue) -> T) -> T {
    fn subtree(pieces: &[ChainingValue]) -> ChainingValue {
        if let [only] = pieces {
            *only
        } else {
            halves(pieces, |left, right| {
                merge_subtrees_non_root(left, right, Mode::Hash)
            })
        }
    }
    let (left, right) = pieces.split_at(pieces.len().next_power_of_two() / 2);
    join(&subtree(left), &subtree(right))
}
