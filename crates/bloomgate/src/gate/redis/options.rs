//! Which gate in which Redis, and what can be done to it without opening it.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::link::Link;
use super::{RedisUrl, manage, member};
use crate::gate::Settings;
use crate::{Error, Result};

const NAME_LENGTHS: RangeInclusive<usize> = 1..=200;
const LEASES: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_hours(24);
const DEFAULT_LEASE: Duration = Duration::from_secs(10);
const RENEWALS_IN_A_LEASE: u32 = 10;
const LONGEST_RENEWAL_PERIOD: Duration = Duration::from_secs(1);

/// How a gate lies in Redis.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    /// In bit vectors or sets. Clients hold nothing, so they can be many and short-lived.
    #[default]
    Direct,
    /// As a log that each client replays into a copy of the whole gate. This layout suits a few
    /// fast, long-lived workers.
    Log,
}

impl Layout {
    /// The layout's name, as users spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Log => "log",
        }
    }
}

impl std::str::FromStr for Layout {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::Direct, Self::Log]
            .into_iter()
            .find(|layout| layout.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| Error::options(format!("a layout is direct or log, not {name:?}")))
    }
}

/// A client whose new keys are only claimed until it [commits](super::RedisGate::commit). If it
/// dies first, each of those keys is new once more.
#[derive(Debug, Clone)]
pub struct Worker {
    /// The worker's name. A later client of this name frees the claims at once.
    pub name: Option<String>,
    /// How long the worker may be silent before its claims lapse: ten seconds by default.
    pub lease: Duration,
}

impl Worker {
    /// How often a live worker renews its lease.
    pub(super) fn renewal_period(&self) -> Duration {
        (self.lease / RENEWALS_IN_A_LEASE).min(LONGEST_RENEWAL_PERIOD)
    }
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            name: None,
            lease: DEFAULT_LEASE,
        }
    }
}

/// Which gate in which Redis.
#[derive(Debug, Clone)]
pub struct RedisOptions {
    /// The server, the Cluster or the Sentinels.
    pub url: RedisUrl,
    /// The gate's name.
    pub name: String,
    /// The layout of a new gate, direct by default. A gate that exists must agree with it.
    pub layout: Option<Layout>,
    /// Whether to fail rather than make a new gate.
    pub must_exist: bool,
    /// The worker to act as. Without a worker, a key is final as soon as it is offered.
    pub worker: Option<Worker>,
}

impl RedisOptions {
    /// The gate `name` at a URL such as `redis://localhost:6379`.
    pub fn new(url: &str, name: &str) -> Result<Self> {
        Ok(Self {
            url: url.parse()?,
            name: name.into(),
            layout: None,
            must_exist: false,
            worker: None,
        })
    }

    /// Checks the options, and returns a link that has not connected yet.
    pub(super) fn link(&self) -> Result<Link> {
        // Braces would end the hash tag that keeps a shard's keys in one Cluster slot.
        let is_forbidden = |sign: char| sign.is_control() || matches!(sign, '{' | '}');
        if !NAME_LENGTHS.contains(&self.name.len()) || self.name.contains(is_forbidden) {
            return Err(Error::options(
                "a gate's name has 1 to 200 bytes, and no braces or control characters",
            ));
        }
        if let Some(worker) = &self.worker
            && !LEASES.contains(&worker.lease)
        {
            return Err(Error::options("a lease is from 100ms to a day"));
        }
        Ok(Link::new(&self.url, &self.name))
    }

    /// The settings of the gate, if it exists.
    pub fn settings(&self) -> Result<Option<Settings>> {
        Ok(manage::find(&mut self.link()?)?.map(|spec| spec.settings))
    }

    /// The JSON that says what a row is, if the gate exists and a run has recorded that.
    pub fn row_record(&self) -> Result<Option<String>> {
        manage::row_record(&mut self.link()?, None)
    }

    /// What the server says to `INFO`, which gates themselves never need.
    pub fn server_info(&self) -> Result<String> {
        let mut link = self.link()?;
        link.server_info().map_err(|error| link.explain(error))
    }

    /// Forgets every key and keeps the settings. Running clients carry on, even after a loss.
    pub fn clear(&self) -> Result<()> {
        manage::clear(&mut self.link()?)
    }

    /// Keeps a gate that has lost writes, as after a failover. The keys that Redis lost pass once
    /// more, and running clients carry on.
    pub fn accept_loss(&self) -> Result<()> {
        let mut link = self.link()?;
        let spec = manage::find(&mut link)?.ok_or_else(|| manage::no_such_gate(&link))?;
        member::new_client(link, &spec).accept_loss()
    }

    /// Removes the gate, or what is left of it.
    pub fn delete(&self) -> Result<()> {
        manage::delete(&mut self.link()?)
    }
}
