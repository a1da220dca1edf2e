//! Fetches a file once, into the user's cache.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use bloomgate::{Error, Result, Session};
use sha2::{Digest, Sha256};

const MOST_BYTES: u64 = 64 << 20;

/// `BLOOMGATE_CACHE`, or the system's place for it.
pub fn cache_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("BLOOMGATE_CACHE")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("bloomgate")));
    folder
        .ok_or_else(|| Error::Options("this user has no cache folder; set BLOOMGATE_CACHE".into()))
}

/// A file, where it comes from, and where it is kept.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Download {
    pub url: String,
    pub sha256: String,
    pub path: PathBuf,
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

impl Download {
    /// The 20 Newsgroups, split by date. `BLOOMGATE_20NEWS_URL` names a mirror.
    pub fn newsgroups() -> Result<Self> {
        Ok(Self {
            url: std::env::var("BLOOMGATE_20NEWS_URL")
                .unwrap_or("https://ndownloader.figshare.com/files/5975967".into()),
            sha256: "8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610".into(),
            path: cache_folder()?.join("20news-bydate.tar.gz"),
        })
    }

    /// Whether the file is there and whole.
    pub fn is_cached(&self) -> bool {
        std::fs::read(&self.path).is_ok_and(|bytes| digest(&bytes) == self.sha256)
    }

    /// The file's path, after downloading it if need be.
    pub fn fetch(&self, session: &Session) -> Result<PathBuf> {
        if !self.is_cached() {
            session.tell(&format!(
                "downloading {} to {}",
                self.url,
                self.path.display()
            ));
            let received = self.receive(session).map_err(|error| error.to_string());
            session.check()?;
            let problem = |cause| {
                format!(
                    "the download failed: {cause}. Pass --data with a local archive or folder, or --synthetic"
                )
            };
            let bytes = received.map_err(|cause| Error::Data {
                file: self.url.clone(),
                line: None,
                problem: problem(cause).into(),
            })?;
            bloomgate::save_files([(&self.path, &bytes)])?;
        }
        Ok(self.path.clone())
    }

    fn receive(&self, session: &Session) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
        // An error only means that the program has chosen its cryptography already.
        #[expect(
            deprecated,
            reason = "ring lacks only post-quantum key exchange, and builds much faster"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let [soon, in_the_end] = [20, 900].map(|seconds| Some(Duration::from_secs(seconds)));
        let request = ureq::get(&self.url)
            .config()
            .timeout_resolve(soon)
            .timeout_connect(soon);
        let body = request
            .timeout_global(in_the_end)
            .build()
            .call()?
            .into_body();
        session.progress.begin("downloading", body.content_length());
        let (mut body, mut bytes) = (body.into_reader().take(MOST_BYTES), Vec::new());
        while let count @ 1.. = body.by_ref().take(64 << 10).read_to_end(&mut bytes)? {
            session.progress.advance(count as u64);
            session.check()?;
        }
        match digest(&bytes) {
            found if found == self.sha256 => Ok(bytes),
            found => Err(format!("its SHA-256 checksum is {found}, not {}", self.sha256).into()),
        }
    }
}
