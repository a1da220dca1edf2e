//! Checks this machine, and says how to fix what is wrong.

use std::path::Path;
use std::time::SystemTime;

use bloomgate::gate::{GateOptions, Kind, Layout, RedisGate, RedisOptions};
use bloomgate::{Error, Gate, Result, Session};
use serde::Serialize;

use crate::corpus::{Download, Source, cache_folder};

const ENOUGH_CACHE_BYTES: u64 = 100 << 20;
const ENOUGH_TEMPORARY_BYTES: u64 = 1 << 30;

const BUILD_FIX: &str = "it is many times slower; build with --release";
const PROCESSOR_FIX: &str = "results are the same but slower; let a virtual machine pass AVX2 on";
const CACHE_FIX: &str = "set BLOOMGATE_CACHE to a folder with 100 MB free";
const TEMPORARY_FIX: &str = "large jobs spill there; set TMPDIR to a folder with a few GB free";
const NO_DATA_FIX: &str =
    "`compare` downloads it (14 MB); with no network, pass --data or --synthetic";
const BAD_DATA_FIX: &str = "pass --data with a whole archive or folder, or use --synthetic";
const REDIS_FIX: &str =
    "check the address, the password and the grants in docs/redis.md; Redis must be 7.0 or later";
const EVICTION_FIX: &str = "it may evict a gate; set maxmemory-policy noeviction";
const PERSISTENCE_FIX: &str = "a restart would lose keys; set appendonly yes";

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Nothing to do.
    Ok,
    /// The thing checked works, and could work better.
    Warning,
    /// Something will fail.
    Failed,
}

/// One check.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    /// What was checked.
    pub name: &'static str,
    /// How the check came out.
    pub health: Health,
    /// What was found, in words.
    pub found: String,
    /// What to do, unless all is well.
    pub fix: Option<&'static str>,
}

/// What `doctor` found.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// Whether no check failed.
    pub healthy: bool,
    /// The checks, in the order in which they were made.
    pub checks: Vec<Check>,
}

/// Checks this machine, and a Redis server if there is a URL. Nothing is downloaded.
///
/// `data_path` is a local copy of the 20 Newsgroups, if there is one.
pub fn diagnose(data_path: Option<&Path>, redis_url: Option<&str>, session: &Session) -> Diagnosis {
    let mut checks = vec![
        Check::passed("build", build()),
        Check::passed("processor", processor()),
        Check::tried("cache", cache(), CACHE_FIX),
        Check::tried("data", data(data_path, session), BAD_DATA_FIX),
        Check::tried("temporary space", temporary_space(), TEMPORARY_FIX),
    ];
    if let Some(url) = redis_url {
        checks.push(Check::tried("redis", redis(url), REDIS_FIX));
    }
    Diagnosis {
        healthy: checks.iter().all(|check| check.health != Health::Failed),
        checks,
    }
}

/// What a check that did not fail has found.
struct Finding {
    found: String,
    /// How to improve on what was found, if that is called for.
    fix: Option<&'static str>,
}

impl Check {
    /// A check that did not fail. It is a warning if the finding has a fix.
    fn passed(name: &'static str, finding: Finding) -> Self {
        let health = match finding.fix {
            None => Health::Ok,
            Some(_) => Health::Warning,
        };
        Self {
            name,
            health,
            found: finding.found,
            fix: finding.fix,
        }
    }

    /// A check that may have failed, and what to do if it has.
    fn tried(name: &'static str, outcome: Result<Finding>, fix_for_failure: &'static str) -> Self {
        match outcome {
            Ok(finding) => Self::passed(name, finding),
            Err(error) => Self {
                name,
                health: Health::Failed,
                found: error.to_string(),
                fix: Some(fix_for_failure),
            },
        }
    }
}

fn build() -> Finding {
    if cfg!(debug_assertions) {
        Finding {
            found: "not optimised".into(),
            fix: Some(BUILD_FIX),
        }
    } else {
        Finding {
            found: "optimised".into(),
            fix: None,
        }
    }
}

/// The widest vector instructions that the kernels use here, if they are wide enough to be fast.
#[cfg(target_arch = "x86_64")]
pub(crate) fn vector_instructions() -> Option<&'static str> {
    let level = fearless_simd::Level::new();
    if level.as_avx512().is_some() {
        Some("AVX-512")
    } else if level.as_avx2().is_some() {
        Some("AVX2")
    } else {
        None
    }
}

/// The widest vector instructions that the kernels use here, if they are wide enough to be fast.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn vector_instructions() -> Option<&'static str> {
    cfg!(target_arch = "aarch64").then_some("NEON")
}

fn processor() -> Finding {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let noun = if cores == 1 { "core" } else { "cores" };
    match vector_instructions() {
        Some(vectors) => Finding {
            found: format!("{vectors}, {cores} {noun}"),
            fix: None,
        },
        None => Finding {
            found: format!("no wide vectors, {cores} {noun}"),
            fix: Some(PROCESSOR_FIX),
        },
    }
}

/// Fails unless `folder` takes a file, and warns with `fix` unless it has `enough` bytes free.
fn space(folder: &Path, enough: u64, fix: &'static str) -> Result<Finding> {
    let name = folder.display();
    let in_folder = |source| Error::Io {
        name: name.to_string(),
        source,
    };
    tempfile::tempfile_in(folder).map_err(in_folder)?;
    let free = fs4::available_space(folder).map_err(in_folder)?;
    Ok(Finding {
        found: format!("{name} can be written, {:.1} GB free", free as f64 / 1e9),
        fix: (free < enough).then_some(fix),
    })
}

/// The cache's folder may not have been made yet, so the nearest folder that exists is checked.
fn cache() -> Result<Finding> {
    let folder = cache_folder()?;
    let nearest = folder.ancestors().find(|folder| folder.exists());
    space(
        nearest.unwrap_or(Path::new(".")),
        ENOUGH_CACHE_BYTES,
        CACHE_FIX,
    )
}

fn temporary_space() -> Result<Finding> {
    space(&std::env::temp_dir(), ENOUGH_TEMPORARY_BYTES, TEMPORARY_FIX)
}

/// Reads the 20 Newsgroups from `path`, or else from the cache.
fn data(path: Option<&Path>, session: &Session) -> Result<Finding> {
    let download = Download::newsgroups()?;
    let path = match path {
        Some(path) => path,
        None if download.is_cached() => &download.path,
        None => {
            return Ok(Finding {
                found: "20 Newsgroups is not in the cache".into(),
                fix: Some(NO_DATA_FIX),
            });
        }
    };
    let corpus = Source::NewsgroupsAt(path.into()).load(session)?;
    let found = format!(
        "{} has {} posts to train on and {} to test",
        path.display(),
        corpus.train.len(),
        corpus.test.len()
    );
    Ok(Finding { found, fix: None })
}

/// Tries a gate of each kind and layout, and then looks at the server's settings.
fn redis(url: &str) -> Result<Finding> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let unique_name = format!("doctor-{}-{}", std::process::id(), now.as_nanos());
    let place = RedisOptions::new(url, &unique_name)?;
    try_gate(&place, Layout::Direct, Kind::Bloom)?;
    try_gate(&place, Layout::Direct, Kind::Exact)?;
    try_gate(&place, Layout::Log, Kind::Exact)?;
    Ok(redis_settings(&place))
}

/// Makes a gate in Redis and uses it. The gate is deleted even if using it fails.
fn try_gate(place: &RedisOptions, layout: Layout, kind: Kind) -> Result<()> {
    let place = RedisOptions {
        layout: Some(layout),
        ..place.clone()
    };
    let options = GateOptions {
        kind: Some(kind),
        ..GateOptions::default()
    };
    let used = use_gate(RedisGate::open(&place, &options)?);
    let deleted = place.delete();
    used?;
    deleted?;
    Ok(())
}

/// Offers a new key and a repeat, and asks for the counts.
fn use_gate(mut gate: RedisGate) -> Result<()> {
    gate.offer("key")?;
    gate.offer("key")?;
    gate.try_stats()?;
    Ok(())
}

/// Looks for settings under which a server that works could still lose keys.
fn redis_settings(place: &RedisOptions) -> Finding {
    let url = &place.url;
    let info = place.server_info().unwrap_or_default();
    let setting = |name: &str| {
        info.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    };
    let Some(version) = setting("valkey_version").or(setting("redis_version")) else {
        return Finding {
            found: format!("{url} works in both layouts; it does not show its settings"),
            fix: None,
        };
    };
    let has_memory_limit = setting("maxmemory") != Some("0");
    let fix = if has_memory_limit && setting("maxmemory_policy") != Some("noeviction") {
        Some(EVICTION_FIX)
    } else if setting("aof_enabled") == Some("0") {
        Some(PERSISTENCE_FIX)
    } else {
        None
    };
    Finding {
        found: format!("{url} (version {version}) works in both layouts"),
        fix,
    }
}
