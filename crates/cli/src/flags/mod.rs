//! Flags that several commands share. The doc comment of a flag is its help.

mod matching;
mod reading;

use std::path::Path;

use bloomgate::gate::RedisOptions;
use bloomgate::jobs::{Limit, Size};
use bloomgate::{Destination, Error, Result, units};
use clap::Args;

pub use self::matching::{BenchmarkFlags, KeyFlags, NearFlags, VectorFlags};
pub use self::reading::ReadFlags;

/// The least `--memory`, in bytes.
const LEAST_MEMORY: u64 = 1_000_000;

/// The flags that name a gate in Redis.
#[derive(Args)]
pub struct RedisFlags {
    /// The Redis that holds the gate: redis://[USER:PASSWORD@]HOST:PORT, rediss://… for TLS, or
    /// redis+sentinel://HOSTS/MASTER. The password may be in BLOOMGATE_REDIS_PASSWORD
    #[arg(long, value_name = "URL", requires = "name", conflicts_with = "state")]
    redis: Option<String>,
    /// The gate's name in Redis
    #[arg(long, requires = "redis")]
    name: Option<String>,
}

impl RedisFlags {
    pub fn options(&self) -> Result<Option<RedisOptions>> {
        match (&self.redis, &self.name) {
            (Some(url), Some(name)) => Ok(Some(RedisOptions::new(url, name)?)),
            _ => Ok(None),
        }
    }
}

/// The flag that turns a command into a check.
#[derive(Args)]
pub struct CheckFlags {
    /// Exit with 1 if more than N rows, or P% of the rows, are found
    #[arg(long, value_name = "N|P%")]
    fail_above: Option<Limit>,
}

impl CheckFlags {
    /// Whether there is a limit, and the report `exceeds` it.
    pub fn failed(&self, exceeds: impl FnOnce(Limit) -> bool) -> bool {
        self.fail_above.is_some_and(exceeds)
    }

    /// The error to end with after a job's `error`. A reader that quits early is no failure, unless
    /// that leaves the check unfinished.
    pub fn unfinished(&self, error: Error) -> Error {
        if error.is_closed_pipe() && self.fail_above.is_some() {
            let message = "the reader of the rows quit before --fail-above could be checked";
            return Error::Options(message.into());
        }
        error
    }
}

/// The flags of the sizing table.
#[derive(Args)]
pub struct SizeFlags {
    /// The error rates of the sizing table [default: 1%,0.1%,1e-4,1e-6]
    #[arg(long, value_name = "RATES", value_delimiter = ',', value_parser = units::parse_rate)]
    error_rate: Vec<f64>,
    /// Its capacities, as factors of the number of keys [default: 1,1.2,2]
    #[arg(long, value_name = "FACTORS", value_delimiter = ',')]
    headroom: Vec<f64>,
}

impl SizeFlags {
    pub fn options(&self) -> Size {
        Size {
            error_rates: self.error_rate.clone(),
            headrooms: self.headroom.clone(),
        }
    }
}

/// Reads the value of `--memory`.
pub fn parse_memory(text: &str) -> Result<u64> {
    let bytes = units::parse_bytes(text)?;
    if bytes < LEAST_MEMORY {
        return Err(Error::Options("give at least 1MB".into()));
    }
    Ok(bytes)
}

/// The names in a list such as `--fields "title, body"`, without the spaces around them.
pub fn trimmed(fields: &[String]) -> Vec<String> {
    fields.iter().map(|field| field.trim().into()).collect()
}

/// Where `--write PATH` sends the rows. The path `-` is standard output.
pub fn destination(path: &Path) -> Destination {
    if path == Path::new("-") {
        Destination::Stdout
    } else {
        Destination::Path(path.into())
    }
}
