//! Three of the 20 Newsgroups. An archive is read as it is, so no name in it can lead to a write.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use bloomgate::{Error, Result, Session};

use super::{Corpus, Row};

const GROUPS: [&str; 3] = ["comp.graphics", "rec.sport.hockey", "sci.space"];
/// The real archive unpacks to about 50 MB.
const MOST_BYTES: u64 = 512 << 20;

/// By split (training is true), group and name, so that an archive and a folder give one order.
type Posts = BTreeMap<(bool, &'static str, String), String>;

fn add<R: Read>(
    posts: &mut Posts,
    path: &Path,
    open: impl FnOnce() -> io::Result<R>,
) -> io::Result<()> {
    let names: Vec<_> = path
        .iter()
        .rev()
        .take(3)
        .map(|name| name.to_string_lossy())
        .collect();
    if let [name, group, split] = &names[..]
        && let Some(group) = GROUPS.into_iter().find(|known| known == group)
        && (split.ends_with("train") || split.ends_with("test"))
        && !name.starts_with('.')
    {
        let mut latin1 = Vec::new();
        open()?.read_to_end(&mut latin1)?;
        posts.insert(
            (split.ends_with("train"), group, name.to_string()),
            latin1.into_iter().map(char::from).collect(),
        );
    }
    Ok(())
}

fn find(path: &Path) -> io::Result<Posts> {
    let mut posts = Posts::new();
    if path.is_dir() {
        for entry in walkdir::WalkDir::new(path).max_depth(4) {
            let file = entry?.into_path();
            if file.is_file() {
                add(&mut posts, &file, || File::open(&file))?;
            }
        }
        return Ok(posts);
    }
    let mut archive = tar::Archive::new(
        flate2::bufread::MultiGzDecoder::new(BufReader::new(File::open(path)?)).take(MOST_BYTES),
    );
    for entry in archive.entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() {
            let name = entry.path()?.into_owned();
            add(&mut posts, &name, || Ok(entry))?;
        }
    }
    // To the end, where the checksum is.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(|_| posts)
}

pub(super) fn read(path: &Path, session: &Session) -> Result<Corpus> {
    const NEEDED: &str = "20 Newsgroups is a .tar.gz or a folder with 20news-bydate-train and 20news-bydate-test; \
                          for a file of your own, add --fields and --label";
    let refuse = |cause: String| Error::Data {
        file: path.display().to_string(),
        line: None,
        problem: format!("{cause}. {NEEDED}").into(),
    };
    session.progress.begin("reading", None);
    let posts = find(path).map_err(|error| refuse(error.to_string()))?;
    let lacks = |group: &&str| {
        [true, false].iter().any(|split| {
            !posts
                .keys()
                .any(|post| (&post.0, &post.1) == (split, group))
        })
    };
    if let Some(group) = GROUPS.into_iter().find(lacks) {
        return Err(refuse(format!("it lacks posts of {group}")));
    }
    let mut corpus = Corpus {
        name: format!("20 Newsgroups ({})", GROUPS.join(", ")),
        ..Corpus::default()
    };
    for ((is_training, group, _), text) in posts {
        if is_training {
            &mut corpus.train
        } else {
            &mut corpus.test
        }
        .push(Row {
            text,
            label: group.into(),
        });
    }
    Ok(corpus)
}
