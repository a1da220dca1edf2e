//! Checks this machine, and says how to fix what is wrong.

use std::path::Path;

use bloomgate::gate::{GateOptions, Kind, Layout, RedisGate, RedisOptions};
use bloomgate::{Error, Gate, Result, Session};
use serde::Serialize;

use crate::corpus::{Download, Source, cache_folder};

/// How a check came out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Nothing to do.
    Ok,
    /// It works, and could work better.
    Warning,
    /// Something will fail.
    Failed,
}

/// One check.
#[derive(Debug, Clone, Serialize)]
#[allow(missing_docs)]
pub struct Check {
    pub name: &'static str,
    pub health: Health,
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
    /// In order.
    pub checks: Vec<Check>,
}

/// What was found, and how to improve on it if that is called for.
type Finding = (String, Option<&'static str>);

fn check(name: &'static str, outcome: Result<Finding>, cure: &'static str) -> Check {
    match outcome {
        Ok((found, None)) => Check {
            name,
            health: Health::Ok,
            found,
            fix: None,
        },
        Ok((found, fix)) => Check {
            name,
            health: Health::Warning,
            found,
            fix,
        },
        Err(error) => Check {
            name,
            health: Health::Failed,
            found: error.to_string(),
            fix: Some(cure),
        },
    }
}

/// The widest that the kernels use here, if they are wide enough to be fast.
pub(crate) fn vector_instructions() -> Option<&'static str> {
    let _level = fearless_simd::Level::new();
    #[cfg(target_arch = "x86_64")]
    return _level
        .as_avx512()
        .map(|_| "AVX-512")
        .or(_level.as_avx2().map(|_| "AVX2"));
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(target_arch = "aarch64").then_some("NEON")
}

fn processor() -> Finding {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let found = format!(
        "{}, {cores} core{}",
        vector_instructions().unwrap_or("no wide vectors"),
        if cores == 1 { "" } else { "s" }
    );
    (
        found,
        vector_instructions()
            .is_none()
            .then_some("results are the same but slower; let a virtual machine pass AVX2 on"),
    )
}

/// The nearest folder that exists must take a file.
fn space(folder: &Path, enough: u64, fix: &'static str) -> Result<Finding> {
    let free = tempfile::tempfile_in(folder).and_then(|_| fs4::available_space(folder));
    let free = free.map_err(|source| Error::Io {
        name: folder.display().to_string(),
        source,
    })?;
    Ok((
        format!(
            "{} can be written, {:.1} GB free",
            folder.display(),
            free as f64 / 1e9
        ),
        (free < enough).then_some(fix),
    ))
}

fn cache(fix: &'static str) -> Result<Finding> {
    let folder = cache_folder()?;
    space(
        folder
            .ancestors()
            .find(|folder| folder.exists())
            .unwrap_or(Path::new(".")),
        100 << 20,
        fix,
    )
}

fn data(path: Option<&Path>, session: &Session) -> Result<Finding> {
    let download = Download::newsgroups()?;
    let Some(path) = path.or(download.is_cached().then_some(&download.path)) else {
        let fix = "`compare` downloads it (14 MB); with no network, pass --data or --synthetic";
        return Ok(("20 Newsgroups is not in the cache".into(), Some(fix)));
    };
    let corpus = Source::NewsgroupsAt(path.into()).load(session)?;
    Ok((
        format!(
            "{} has {} posts to train on and {} to test",
            path.display(),
            corpus.train.len(),
            corpus.test.len()
        ),
        None,
    ))
}

/// Makes a gate of each kind and layout, uses it and deletes it.
fn redis(url: &str) -> Result<Finding> {
    let unique = std::time::SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_nanos();
    let place = RedisOptions::new(url, &format!("doctor-{}-{unique}", std::process::id()))?;
    for (layout, kind) in [
        (Layout::Direct, Kind::Bloom),
        (Layout::Direct, Kind::Exact),
        (Layout::Log, Kind::Exact),
    ] {
        let place = RedisOptions {
            layout: Some(layout),
            ..place.clone()
        };
        let mut gate = RedisGate::open(
            &place,
            &GateOptions {
                kind: Some(kind),
                ..GateOptions::default()
            },
        )?;
        let used = gate
            .offer("key")
            .and_then(|_| gate.offer("key"))
            .and_then(|_| gate.try_stats());
        drop(gate);
        used.and(place.delete())?;
    }
    let info = place.server_info().unwrap_or_default();
    let setting = |name: &str| {
        info.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    };
    let Some(version) = setting("valkey_version").or(setting("redis_version")) else {
        return Ok((
            format!(
                "{} works in both layouts; it does not show its settings",
                place.url
            ),
            None,
        ));
    };
    let evicts =
        setting("maxmemory") != Some("0") && setting("maxmemory_policy") != Some("noeviction");
    let fix = if evicts {
        Some("it may evict a gate; set maxmemory-policy noeviction")
    } else {
        (setting("aof_enabled") == Some("0"))
            .then_some("a restart would lose keys; set appendonly yes")
    };
    Ok((
        format!("{} (version {version}) works in both layouts", place.url),
        fix,
    ))
}

/// `data` is a local copy of the 20 Newsgroups, if there is one. Nothing is downloaded.
pub fn diagnose(data_path: Option<&Path>, redis_url: Option<&str>, session: &Session) -> Diagnosis {
    const CACHE_FIX: &str = "set BLOOMGATE_CACHE to a folder with 100 MB free";
    const SPACE_FIX: &str = "large jobs spill there; set TMPDIR to a folder with a few GB free";
    let build = match cfg!(debug_assertions) {
        true => (
            "not optimised".into(),
            Some("it is many times slower; build with --release"),
        ),
        false => ("optimised".into(), None),
    };
    let mut checks = vec![
        check("build", Ok(build), ""),
        check("processor", Ok(processor()), ""),
        check("cache", cache(CACHE_FIX), CACHE_FIX),
        check(
            "data",
            data(data_path, session),
            "pass --data with a whole archive or folder, or use --synthetic",
        ),
        check(
            "temporary space",
            space(&std::env::temp_dir(), 1 << 30, SPACE_FIX),
            SPACE_FIX,
        ),
    ];
    let cure = "check the address, the password and the grants in docs/redis.md; Redis must be 7.0 or later";
    checks.extend(redis_url.map(|url| check("redis", redis(url), cure)));
    Diagnosis {
        healthy: checks.iter().all(|check| check.health != Health::Failed),
        checks,
    }
}
