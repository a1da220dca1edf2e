//! Gates that many processes share through Redis. `docs/redis.md` is the manual.
//!
//! An offer passes through these parts, from the top:
//!
//! | Part | Job |
//! |---|---|
//! | [`RedisGate`] | The public handle. Its `seat` gives each process a member of its own |
//! | `waiting` | Waits out the claims of a worker that may be dead |
//! | `member` | Cuts a batch into calls, and loses no key to a call that failed |
//! | `direct`, `log` | The two layouts, each a `driver` with scripts in `lua/` |
//! | `client` | Numbers the offers, keeps the lease, and notices writes that Redis has lost |
//! | `link` | Reaches the node of each shard, and retries |

mod batch;
mod client;
mod direct;
mod driver;
mod heartbeat;
mod link;
mod log;
mod manage;
mod member;
mod options;
mod seat;
mod spec;
mod waiting;
mod wins;

use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use batch::Batch;
pub use driver::Verdict;
use link::Link;
pub use link::RedisUrl;
pub use log::check_log_snapshot;
use member::Member;
pub use options::{Layout, RedisOptions, Worker};
use seat::Seat;
use spec::Spec;
pub use waiting::WaitingOffer;

use super::{Gate, GateOptions, Settings, Stats};
use crate::{Error, Key, Result, Session};

/// How often a wait for silent workers looks at their leases.
const LEASE_POLL: Duration = Duration::from_millis(20);
/// How long that wait lasts before the session hears of it.
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// A gate in Redis. Of all its clients, exactly one is told that a key is new.
///
/// If an offer fails, its keys are still new: for this handle at once, and for all clients after
/// its next commit.
///
/// An offer calls a key seen that another [`Worker`] has only claimed, but first waits for a sign
/// of life from that worker. If the worker's lease lapses instead, the key is new.
///
/// ```no_run
/// use bloomgate::gate::{GateOptions, RedisGate, RedisOptions};
/// use bloomgate::Gate;
///
/// let place = RedisOptions::new("redis://localhost", "orders")?;
/// let mut gate = RedisGate::open(&place, &GateOptions::default())?;
/// assert_eq!(gate.offer_many(["order 1", "order 1"])?, [true, false]);
/// # Ok::<(), bloomgate::Error>(())
/// ```
pub struct RedisGate {
    seat: Seat,
    place: RedisOptions,
    spec: Spec,
    label: String,
    is_new: bool,
}

/// The spec of a gate that was found or made.
struct Opened {
    spec: Spec,
    is_new: bool,
}

fn find_or_make(link: &mut Link, place: &RedisOptions, options: &GateOptions) -> Result<Opened> {
    let found = manage::find(link)?;
    let masters = link.discover_masters();
    if let Some(spec) = found {
        return Ok(Opened {
            spec,
            is_new: false,
        });
    }
    if place.must_exist {
        return Err(manage::no_such_gate(link));
    }
    let wanted = Spec::new(options, place.layout.unwrap_or_default(), masters)?;
    if wanted.layout == Layout::Log {
        // A gate that no client can hold must not be left behind.
        wanted.settings.build()?;
    }
    let spec = manage::make(link, &wanted)?;
    Ok(Opened {
        is_new: spec.id == wanted.id,
        spec,
    })
}

impl RedisGate {
    /// Opens the gate and adopts its settings, or makes it from `options`.
    pub fn open(place: &RedisOptions, options: &GateOptions) -> Result<Self> {
        Self::open_in(place, options, &Session::default())
    }

    /// As [`open`](Self::open). The session hears of a new gate, and can cancel a worker's wait.
    pub fn open_in(place: &RedisOptions, options: &GateOptions, session: &Session) -> Result<Self> {
        let mut link = place.link()?;
        let Opened { spec, is_new } = find_or_make(&mut link, place, options)?;
        if let Some(contradiction) = spec.contradiction(options, place.layout)? {
            return Err(link.unusable(format!(
                "{contradiction}; leave that option out, or use another name"
            )));
        }
        let label = link.label();
        if is_new {
            session.tell(&format!("created the gate {label}"));
        }
        let mut gate = Self {
            seat: Seat::new(Member::new(link, &spec)?),
            place: place.clone(),
            spec,
            label,
            is_new,
        };
        if let Some(worker) = &place.worker {
            gate.seat.start_work(worker.clone(), None);
            gate.member()?.client.resume()?;
            // This run may be the replay of a worker that was just killed.
            gate.wait_for_silent_workers(session)?;
        }
        Ok(gate)
    }

    /// From now on, new keys are only claimed until [`commit`](Self::commit), as if the gate had
    /// been opened with the default [`Worker`]. A gate that has a worker already stays as it is.
    ///
    /// Unlike a worker, this client carries on if its lease lapses (see
    /// [`take_lapse`](Self::take_lapse)), and a forked child is a client of its own, whose keys are
    /// final at once.
    pub fn defer_commits(&mut self) -> Result<()> {
        let seat = self.seat()?;
        if seat.member().client.worker.is_none() {
            seat.member().client.outlives_lapses = true;
            seat.start_work(Worker::default(), self.claim_life());
        }
        Ok(())
    }

    /// The age at which the gate has surely forgotten a claimed key, if there is such an age. A
    /// program that never commits must not fill Redis with the claims of forgotten keys.
    fn claim_life(&self) -> Option<Duration> {
        let settings = self.settings();
        if settings.event_time || settings.refresh {
            return None;
        }
        let window = settings.window?;
        Some(Duration::from_millis(window.length + 2 * window.resolution))
    }

    /// Whether claims of this client have lapsed since the last call, so that their keys may pass
    /// a second time. Only [`defer_commits`](Self::defer_commits) leads to that: a worker gets an
    /// error.
    pub fn take_lapse(&mut self) -> bool {
        let Some(seat) = self.seat.of_this_process() else {
            return false;
        };
        std::mem::take(&mut seat.member().client.has_lapsed)
    }

    /// Waits until each other worker with claims has shown a sign of life, or its lease has lapsed.
    pub fn wait_for_silent_workers(&mut self, session: &Session) -> Result<()> {
        let start = Instant::now();
        let mut has_told = false;
        let mut silent = self.member()?.client.leases()?;
        while !silent.is_empty() {
            if !has_told && start.elapsed() >= QUIET_WAIT {
                session.tell("waiting for the lease of a silent worker to lapse");
                has_told = true;
            }
            session.check()?;
            std::thread::sleep(LEASE_POLL);
            let leases = self.member()?.client.leases()?;
            silent.retain(|lease| leases.contains(lease));
        }
        Ok(())
    }

    /// Joins keys and times. A gate on event time needs times, and no other gate takes them.
    fn batch<'a>(&self, keys: &'a [Key], times: Option<&'a [i64]>) -> Result<Batch<'a>> {
        let Some(times) = times else {
            self.settings().check_clocked()?;
            return Ok(Batch::untimed(keys));
        };
        self.settings().window_for(keys.len(), times)?;
        Ok(Batch { keys, times })
    }

    /// Offers `keys`, and tells the keys that another worker has only claimed from the keys that
    /// are seen. It never waits. Keep the rows of the claimed keys, and ask
    /// [`reclaim_keys`](Self::reclaim_keys) later.
    pub fn claim_keys(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<Vec<Verdict>> {
        let batch = self.batch(keys, times)?;
        self.member()?.offer(batch)
    }

    /// Asks again about keys that this handle was told are [`Verdict::Claimed`]. A key is seen once
    /// its claim is final. If the claim has lapsed, the key is offered, and of two equal keys the
    /// first is new.
    pub fn reclaim_keys(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<Vec<Verdict>> {
        let batch = self.batch(keys, times)?;
        Ok(self.member()?.reclaim(batch)?.verdicts)
    }

    /// Records what a row is, unless the gate has such a record. Returns the record in force.
    pub fn propose_row_record(&mut self, json: &str) -> Result<String> {
        let link = &mut self.member()?.client.link;
        manage::row_record(link, Some(json))?.ok_or_else(|| manage::lost_settings(link))
    }

    /// Begins [`Gate::offer_keys`], for a caller that must be able to interrupt its wait. Until the
    /// offer has its verdicts, sleep for its pause and call
    /// [`continue_offer`](Self::continue_offer).
    pub fn start_offer(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<WaitingOffer> {
        let batch = self.batch(keys, times)?;
        WaitingOffer::start(&mut *self.member()?, batch)
    }

    /// Takes an offer that this handle started one step further.
    pub fn continue_offer(&mut self, offer: &mut WaitingOffer) -> Result<()> {
        offer.step(&mut *self.member()?)
    }

    fn offer_and_wait(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<Vec<bool>> {
        let mut offer = self.start_offer(keys, times)?;
        loop {
            if let Some(verdicts) = offer.verdicts() {
                return Ok(verdicts);
            }
            std::thread::sleep(offer.pause());
            self.continue_offer(&mut offer)?;
        }
    }

    /// Takes back the verdict "new" on keys whose rows will not be handled. Each key is new once
    /// more: for this handle at once, and for all clients after its next commit.
    pub fn give_back(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<()> {
        let batch = self.batch(keys, times)?;
        self.member()?.owed.insert_all(batch);
        Ok(())
    }

    /// This process's seat, which a forked child takes at its first call.
    fn seat(&self) -> Result<&Seat> {
        if let Some(seat) = self.seat.of_this_process() {
            return Ok(seat);
        }
        if self.place.worker.is_some() {
            let problem =
                "a worker's claims stay with its process; open the gate again after a fork";
            return Err(Error::State {
                file: self.label.clone(),
                problem: problem.into(),
            });
        }
        let member = Member::new(self.place.link()?, &self.spec)?;
        Ok(self.seat.replace(member))
    }

    fn member(&self) -> Result<MutexGuard<'_, Member>> {
        Ok(self.seat()?.member())
    }

    /// The gate's settings.
    pub fn settings(&self) -> &Settings {
        &self.spec.settings
    }

    /// How the gate lies in Redis.
    pub fn layout(&self) -> Layout {
        self.spec.layout
    }

    /// The gate's name and place, with no password.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Whether opening made the gate.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// The figures of all clients together. If this fails, [`Gate::stats`] gives the last known.
    pub fn try_stats(&self) -> Result<Stats> {
        self.member()?.stats()
    }

    /// Whether dropping the gate now would leave something undone: a worker's offers that are not
    /// committed, or keys of a failed offer that were not offered again.
    pub fn is_behind(&self) -> bool {
        let Some(seat) = self.seat.of_this_process() else {
            return false;
        };
        let member = seat.member();
        member.client.has_claims() || member.has_failures()
    }

    /// Makes a worker's pending keys final. Dropping the gate frees them instead.
    /// The keys of a failed offer that were not offered again become new for every client.
    pub fn commit(&mut self) -> Result<()> {
        self.member()?.commit()
    }

    /// The number of offers so far, for a pipeline that goes on deciding while rows are written.
    pub(crate) fn offers(&self) -> Result<u64> {
        Ok(self.member()?.client.last_offer)
    }

    /// Makes final the keys that the first `offers` offers won.
    pub(crate) fn commit_through(&self, offers: u64) -> Result<()> {
        self.member()?.client.settle(offers)
    }

    /// Forgets every key, for all clients.
    pub fn clear(&mut self) -> Result<()> {
        let mut member = self.member()?;
        member.forget_failures();
        manage::clear(&mut member.client.link)
    }
}

impl Drop for RedisGate {
    /// Makes the member leave at once. The heartbeat's thread may keep the member alive for a
    /// moment longer, and the process may end first.
    fn drop(&mut self) {
        if let Some(seat) = self.seat.of_this_process() {
            seat.member().leave();
        }
    }
}

impl Gate for RedisGate {
    fn offer_key(&mut self, key: Key) -> Result<bool> {
        Ok(self.offer_keys(&[key])?[0])
    }

    fn peek_key(&mut self, key: Key) -> Result<bool> {
        Ok(self.peek_keys(&[key])?[0])
    }

    fn offer_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        self.offer_and_wait(keys, None)
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        self.member()?.peek(keys, None)
    }

    fn offer_keys_at(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<bool>> {
        self.offer_and_wait(keys, Some(times))
    }

    fn peek_keys_within(&mut self, keys: &[Key], span: Duration) -> Result<Vec<bool>> {
        self.settings().window_over(span)?;
        self.member()?.peek(keys, Some(span))
    }

    fn stats(&self) -> Stats {
        let Ok(mut member) = self.member() else {
            return Stats::default();
        };
        member.stats().unwrap_or_else(|_| member.last_stats.clone())
    }
}
