//! BLAKE3 of a dataset's bytes, on every core.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use blake3::hazmat::{
    ChainingValue, HasherExt, Mode, merge_subtrees_non_root, merge_subtrees_root,
};
use blake3::{Hash, Hasher};

use crate::engine::map_parallel;
use crate::error::InFile;
use crate::read::Input;
use crate::{Dataset, Result, Session};

/// A power of two, so that each piece is a subtree of BLAKE3's own tree.
const PIECE_BYTES: u64 = 8 << 20;

struct Piece<'a> {
    input: &'a Input,
    offset: u64,
}

fn piece_count(input: &Input) -> u64 {
    input.bytes.unwrap_or(0).div_ceil(PIECE_BYTES).max(1)
}

/// One file's digest is what `b3sum` prints. The digest of several is the digest of their digests.
/// `None` for data that is not in files.
pub(super) fn digest(dataset: &Dataset, session: &Session) -> Result<Option<Hash>> {
    if dataset.inputs.iter().any(|input| input.path().is_none()) {
        return Ok(None);
    }
    session.progress.begin("hashing", dataset.bytes());
    let mut pieces = Vec::new();
    for input in &dataset.inputs {
        pieces.extend((0..piece_count(input)).map(|piece| Piece {
            input,
            offset: piece * PIECE_BYTES,
        }));
    }
    let hashed = map_parallel(pieces.len(), session, |at| {
        let input = pieces[at].input;
        let hasher = pieces[at].hash().in_file(&input.name)?;
        session.progress.advance(hasher.count());
        Ok(if piece_count(input) == 1 {
            hasher.finalize().into()
        } else {
            hasher.finalize_non_root()
        })
    })?;

    let mut rest = &hashed[..];
    let mut files = Vec::new();
    for input in &dataset.inputs {
        let own = rest
            .split_off(..piece_count(input) as usize)
            .expect("a hash for each piece");
        files.push(root(own));
    }
    if let [only] = files[..] {
        return Ok(Some(only));
    }
    let mut all = Hasher::new();
    for file in files {
        all.update(file.as_bytes());
    }
    Ok(Some(all.finalize()))
}

impl Piece<'_> {
    fn hash(&self) -> io::Result<Hasher> {
        let mut file = File::open(self.input.path().expect("a file"))?;
        file.seek(SeekFrom::Start(self.offset))?;
        let mut hasher = Hasher::new();
        hasher
            .set_input_offset(self.offset)
            .update_reader(file.take(PIECE_BYTES))?;
        if self.offset > 0 && hasher.count() == 0 {
            return Err(io::Error::other("the file changed while it was being read"));
        }
        Ok(hasher)
    }
}

/// The digest of a file. A file of one piece was hashed as a whole.
fn root(pieces: &[ChainingValue]) -> Hash {
    if let [whole] = pieces {
        return Hash::from(*whole);
    }
    let (left, right) = halves(pieces);
    merge_subtrees_root(&subtree(left), &subtree(right), Mode::Hash)
}

fn subtree(pieces: &[ChainingValue]) -> ChainingValue {
    if let [only] = pieces {
        return *only;
    }
    let (left, right) = halves(pieces);
    merge_subtrees_non_root(&subtree(left), &subtree(right), Mode::Hash)
}

/// The left side of a tree takes the largest power of two that leaves some pieces over.
fn halves(pieces: &[ChainingValue]) -> (&[ChainingValue], &[ChainingValue]) {
    pieces.split_at(pieces.len().next_power_of_two() / 2)
}
