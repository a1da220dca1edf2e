//! Fetches a file once, into the user's cache.

use std::fmt::Display;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use bloomgate::{Error, Hint, Message, Result, Session};
use ring::digest::{SHA256, digest};

const NEWSGROUPS_URL: &str = "https://ndownloader.figshare.com/files/5975967";
const NEWSGROUPS_SHA256: &str = "8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610";

/// The most that is received. The archive has 14 MB.
const MOST_BYTES: u64 = 64 << 20;
/// The bytes that are received between two looks at whether the user has cancelled.
const PIECE_BYTES: u64 = 64 << 10;
/// The time allowed for finding the server, and again for connecting.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const TOTAL_TIMEOUT: Duration = Duration::from_mins(15);

/// The folder for downloads: `BLOOMGATE_CACHE`, or else a folder in the user's cache.
pub fn cache_folder() -> Result<PathBuf> {
    if let Some(chosen) = std::env::var_os("BLOOMGATE_CACHE")
        && !chosen.is_empty()
    {
        return Ok(chosen.into());
    }
    let Some(user_cache) = dirs::cache_dir() else {
        let problem = "this user has no cache folder; set BLOOMGATE_CACHE";
        return Err(Error::Options(problem.into()));
    };
    Ok(user_cache.join("bloomgate"))
}

/// A file, where it comes from, and where it is kept.
#[derive(Debug, Clone)]
pub struct Download {
    /// Where the file comes from.
    pub url: String,
    /// The file's checksum, in lower-case hexadecimal.
    pub sha256: String,
    /// Where the file is kept.
    pub path: PathBuf,
}

fn sha256_of(bytes: &[u8]) -> String {
    digest(&SHA256, bytes)
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

impl Download {
    /// The 20 Newsgroups, split by date. `BLOOMGATE_20NEWS_URL` names a mirror.
    pub fn newsgroups() -> Result<Self> {
        Ok(Self {
            url: std::env::var("BLOOMGATE_20NEWS_URL").unwrap_or(NEWSGROUPS_URL.into()),
            sha256: NEWSGROUPS_SHA256.into(),
            path: cache_folder()?.join("20news-bydate.tar.gz"),
        })
    }

    /// Whether the file is there and whole.
    pub fn is_cached(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|bytes| sha256_of(&bytes) == self.sha256)
    }

    /// The file's path, after downloading it if need be.
    pub fn fetch(&self, session: &Session) -> Result<PathBuf> {
        if !self.is_cached() {
            let path = self.path.display();
            session.tell(&format!("downloading {} to {path}", self.url));
            let received = self.receive(session);
            // A download that the user cancelled has not failed.
            session.check()?;
            let bytes = received.map_err(|cause| self.failure(cause))?;
            bloomgate::save_files([(&self.path, &bytes)])?;
        }
        Ok(self.path.clone())
    }

    /// The file's bytes from the server, if their checksum is right.
    fn receive(&self, session: &Session) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        let body = self.request()?;
        session.progress.begin("downloading", body.content_length());
        let mut reader = body.into_reader().take(MOST_BYTES);
        let mut bytes = Vec::new();
        loop {
            let count = reader.by_ref().take(PIECE_BYTES).read_to_end(&mut bytes)?;
            if count == 0 {
                break;
            }
            session.progress.advance(count as u64);
            session.check()?;
        }
        let found = sha256_of(&bytes);
        if found != self.sha256 {
            return Err(format!("its SHA-256 checksum is {found}, not {}", self.sha256).into());
        }
        Ok(bytes)
    }

    fn request(&self) -> Result<ureq::Body, ureq::Error> {
        // An error only means that the program has chosen its cryptography already.
        #[expect(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and builds much faster"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let request = ureq::get(&self.url)
            .config()
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(TOTAL_TIMEOUT))
            .build();
        Ok(request.call()?.into_body())
    }

    /// The error for a download that failed, with the ways to do without it.
    fn failure(&self, cause: impl Display) -> Error {
        let problem = Message::from(format!("the download failed: {cause}. Pass "))
            .then(Hint::Option("data"))
            .then(" with a local archive or folder, or ")
            .then(Hint::Switch("synthetic"));
        Error::Data {
            file: self.url.clone(),
            line: None,
            problem,
        }
    }
}
