//! `bloomgate dedupe`.

use std::path::PathBuf;
use std::time::Duration;

use bloomgate::gate::{Capacity, GateOptions, Kind, Layout, RedisOptions, Worker};
use bloomgate::jobs::Dedupe;
use bloomgate::{Destination, Matching, OnFull, Result, Session, units};

use super::Outcome;
use crate::flags::{self, KeyFlags, NearFlags, ReadFlags, RedisFlags};

/// Pass on each row the first time that it is seen
///
/// In a pipe, a row comes out as soon as it is decided. By default the Bloom filter's verdicts are
/// confirmed, so no new row is lost, and the summary shows what the filter alone would have done.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  cat urls.txt | bloomgate dedupe --normalize=url > new.txt
  tail -f events.jsonl | bloomgate dedupe --fields user.id,action
  bloomgate dedupe news.csv --fields headline --write unique.csv
  tail -f views.jsonl | bloomgate dedupe --fields visitor --window 2m --resolution 10s
  bloomgate dedupe today.csv --fields id --state seen.bloomgate --write all.csv --append
  tail -f news.jsonl | bloomgate dedupe --fields body --near --shingle word:5 --window 1d
  consumer | bloomgate dedupe --fields id --redis redis://cache:6379 --name orders --worker w1
  producer | bloomgate dedupe --no-confirm --capacity 100M --error-rate 1e-6 --on-full rotate

Memory: 26 to 36 bytes a distinct key; with --no-confirm, 1.3 bytes at 1% (see `bloomgate size`).")]
pub struct Flags {
    /// Files, globs, folders of shards, or `-`
    #[arg(value_name = "FILE", default_value = "-")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    key: KeyFlags,
    #[command(flatten)]
    near: NearFlags,
    /// Write to this file [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    write: Option<PathBuf>,
    /// Add to the end of the --write file, under the header that it has
    #[arg(long, requires = "write")]
    append: bool,
    /// Check the filter against an exact set of hashes (the default)
    #[arg(long, overrides_with = "no_confirm")]
    confirm: bool,
    /// Run the filter alone: little memory, and --error-rate of the new rows may be dropped
    #[arg(long)]
    no_confirm: bool,
    /// Keys (10M) or memory (64MB) to start with [default: a file's distinct keys times
    /// --headroom; 1M for a pipe]
    #[arg(long, value_name = "N|SIZE")]
    capacity: Option<Capacity>,
    /// The share of new rows that the filter may call seen [default: 1%]
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    error_rate: Option<f64>,
    /// Room for more keys than the file has
    #[arg(long, value_name = "FACTOR", default_value_t = Dedupe::default().headroom)]
    headroom: f64,
    /// Past the capacity: grow (the default), rotate (forget the oldest keys) or error
    #[arg(long, value_name = "WHAT")]
    on_full: Option<OnFull>,
    /// Forget a key after this long, such as 2m. --capacity is then the keys in one window
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    window: Option<Duration>,
    /// And at most this much later, down to 1ms [default: a twelfth of the window]
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    resolution: Option<Duration>,
    /// Take the time from this field (ISO 8601 or epoch), not from the clock
    #[arg(long, value_name = "FIELD")]
    time_field: Option<String>,
    /// Every sighting of a key starts its window again, as visitor tracking wants
    #[arg(long)]
    refresh: bool,
    /// Keep the gate in this file between runs. Later runs take their settings from it
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Serve Prometheus metrics on HOST:PORT; a port alone is on loopback
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
    #[command(flatten, next_help_heading = "Sharing")]
    redis: RedisFlags,
    /// direct (the default): the keys are in Redis. log: faster, but each client holds a copy
    #[arg(long, requires = "redis")]
    layout: Option<Layout>,
    /// Fail rather than create the gate
    #[arg(long, requires = "redis")]
    must_exist: bool,
    /// A name for this worker. Its rerun after a kill takes back the unwritten rows' keys at once
    #[arg(long, value_name = "ID", requires = "redis")]
    worker: Option<String>,
    /// Otherwise those keys are freed when it has been silent this long [default: 10s]
    #[arg(long, value_name = "TIME", requires = "redis", value_parser = units::parse_duration)]
    lease: Option<Duration>,
    #[command(flatten)]
    read: ReadFlags,
}

impl Flags {
    pub fn destination(&self) -> Destination {
        let Some(path) = &self.write else {
            return Destination::Stdout;
        };
        match flags::destination(path) {
            Destination::Path(path) if self.append => Destination::Append(path),
            other => other,
        }
    }

    pub fn run(&self, session: &Session) -> Result<Outcome> {
        let job = Dedupe {
            gate: self.gate_options(),
            headroom: self.headroom,
            near: self.near.options(),
            time_field: self.time_field.clone(),
            state: self.state.clone(),
            redis: self.redis_options()?,
            metrics: self.metrics.clone(),
            write: self.destination(),
        };
        let dataset = self.read.open(&self.inputs)?;
        let report = job.run(&dataset, session)?;
        Ok(Outcome::done(&report))
    }

    /// The gate's settings. A flag that was not given is `None`, so that a stored gate keeps its
    /// own setting.
    fn gate_options(&self) -> GateOptions {
        let kind = if self.no_confirm {
            Some(Kind::Bloom)
        } else if self.confirm {
            Some(Kind::Exact)
        } else {
            None
        };
        let matching = match self.key.matching() {
            Matching::Exact => None,
            given => Some(given),
        };
        let fields = self.key.fields();
        GateOptions {
            kind,
            capacity: self.capacity,
            error_rate: self.error_rate,
            on_full: self.on_full,
            window: self.window,
            resolution: self.resolution,
            refresh: self.refresh.then_some(true),
            event_time: None,
            matching,
            fields: (!fields.is_empty()).then_some(fields),
        }
    }

    fn redis_options(&self) -> Result<Option<RedisOptions>> {
        let Some(place) = self.redis.options()? else {
            return Ok(None);
        };
        let worker = Worker {
            name: self.worker.clone(),
            lease: self.lease.unwrap_or(Worker::default().lease),
        };
        Ok(Some(RedisOptions {
            layout: self.layout,
            must_exist: self.must_exist,
            worker: Some(worker),
            ..place
        }))
    }
}
