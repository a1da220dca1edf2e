//! Three of the 20 Newsgroups. An archive is read as it is, so no name in it can lead to a write.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use bloomgate::{Error, Hint, Message, Result, Session};
use flate2::bufread::MultiGzDecoder;
use walkdir::WalkDir;

use super::{Corpus, Row};

const GROUPS: [&str; 3] = ["comp.graphics", "rec.sport.hockey", "sci.space"];
/// The most that is unpacked. The real archive unpacks to about 50 MB.
const MOST_BYTES: u64 = 512 << 20;
/// How deep a post may lie in a folder: as `split/group/name`, in at most one more folder.
const MOST_DEPTH: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Split {
    Train,
    Test,
}

/// Where a post is in the corpus.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    split: Split,
    group: &'static str,
    name: String,
}

/// The text of each post. The map is sorted, so that an archive and a folder give one order.
type Posts = BTreeMap<Place, String>;

impl Place {
    /// The place of the file at `path`, or `None` if the file is no post of the three groups.
    fn of(path: &Path) -> Option<Self> {
        let mut from_the_end = path.iter().rev().map(|part| part.to_string_lossy());
        let name = from_the_end.next()?;
        let group_folder = from_the_end.next()?;
        let split_folder = from_the_end.next()?;
        if name.starts_with('.') {
            return None;
        }
        let split = if split_folder.ends_with("train") {
            Split::Train
        } else if split_folder.ends_with("test") {
            Split::Test
        } else {
            return None;
        };
        Some(Self {
            split,
            group: GROUPS.into_iter().find(|group| *group == group_folder)?,
            name: name.into_owned(),
        })
    }
}

/// Reads the corpus from an archive or a folder.
pub(super) fn read(path: &Path, session: &Session) -> Result<Corpus> {
    session.progress.begin("reading", None);
    let posts = if path.is_dir() {
        read_folder(path)
    } else {
        read_archive(path)
    };
    let posts = posts.map_err(|error| not_the_corpus(path, &error.to_string()))?;
    for group in GROUPS {
        let is_in = |split| {
            posts
                .keys()
                .any(|place| place.split == split && place.group == group)
        };
        if !is_in(Split::Train) || !is_in(Split::Test) {
            return Err(not_the_corpus(path, &format!("it lacks posts of {group}")));
        }
    }

    let mut corpus = Corpus {
        name: format!("20 Newsgroups ({})", GROUPS.join(", ")),
        ..Corpus::default()
    };
    for (place, text) in posts {
        let row = Row {
            text,
            label: place.group.into(),
        };
        match place.split {
            Split::Train => corpus.train.push(row),
            Split::Test => corpus.test.push(row),
        }
    }
    Ok(corpus)
}

fn read_folder(folder: &Path) -> io::Result<Posts> {
    let mut posts = Posts::new();
    for entry in WalkDir::new(folder).max_depth(MOST_DEPTH) {
        let path = entry?.into_path();
        if path.is_file()
            && let Some(place) = Place::of(&path)
        {
            posts.insert(place, read_latin1(File::open(&path)?)?);
        }
    }
    Ok(posts)
}

fn read_archive(path: &Path) -> io::Result<Posts> {
    let unpacked = MultiGzDecoder::new(BufReader::new(File::open(path)?));
    let mut archive = tar::Archive::new(unpacked.take(MOST_BYTES));
    let mut posts = Posts::new();
    for entry in archive.entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file()
            && let Some(place) = Place::of(&entry.path()?)
        {
            posts.insert(place, read_latin1(entry)?);
        }
    }
    // gzip's checksum is at the very end, past the last entry.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(posts)
}

fn read_latin1(mut post: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    post.read_to_end(&mut bytes)?;
    Ok(bytes.into_iter().map(char::from).collect())
}

/// The error for a path that does not hold the corpus. It may be a file of the user's own rows.
fn not_the_corpus(path: &Path, cause: &str) -> Error {
    let problem = Message::from(cause)
        .then(". 20 Newsgroups is a .tar.gz or a folder with ")
        .then("20news-bydate-train and 20news-bydate-test; for a file of your own, add ")
        .then(Hint::Option("fields"))
        .then(" and ")
        .then(Hint::Option("label"));
    Error::Data {
        file: path.display().to_string(),
        line: None,
        problem,
    }
}
