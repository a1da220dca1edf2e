//! Gates that many processes share through Redis. `docs/redis.md` is the manual.

mod address;
mod claims;
mod client;
mod direct;
mod heartbeat;
mod link;
mod log;
mod manage;
mod member;
mod options;
mod replica;
mod sentinel;
mod spec;
mod waiting;
mod wins;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

pub use address::RedisUrl;
use client::Client;
use heartbeat::Heartbeat;
use member::Member;
pub use options::{Layout, RedisOptions, Worker};
use spec::Spec;
pub use waiting::WaitingOffer;

use super::{Capacity, Gate, GateOptions, Settings, Stats};
use crate::engine::lock;
use crate::{Error, Key, Result, Session};

/// Decodes a snapshot of the log layout, for the fuzzer.
#[doc(hidden)]
pub fn check_log_snapshot(bytes: &[u8]) -> std::io::Result<()> {
    replica::Replica::from_bytes(bytes).map(drop)
}

/// What a gate in Redis says of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// This client has won the key.
    New,
    /// The key is final, or this worker has claimed it.
    Seen,
    /// Another worker has claimed the key, and the claim is not final.
    Claimed,
}

/// A batch on its way. With the same `sequence`, it gets the same verdicts however often it is sent.
#[derive(Clone, Copy)]
struct Offer<'a> {
    sequence: u64,
    keys: &'a [Key],
    times: &'a [i64],
    purpose: Purpose,
}

/// Why a batch is sent.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Offer,
    /// To get the verdicts of an earlier sending. If there was none, no key is new.
    Recall,
    /// To win released keys that this client has offered before. They are not counted again.
    Retake,
    /// To release keys that this client won, and whose rows were not handled.
    GiveBack,
}

/// What has become of a key that another worker had claimed.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Pending,
    Final,
    /// The claim lapsed, and no client has won the key since.
    Released,
    /// The gate no longer has the key, and the claim may have lapsed.
    Forgotten,
}

/// The standing of each key of a batch, and the workers whose claims are pending.
#[derive(Default)]
struct Look {
    standings: Vec<Standing>,
    claimants: HashSet<String>,
}

/// What a layout does.
trait Keeper: Send {
    /// The most keys for the next call.
    fn stride(&self) -> usize;
    fn offer(&mut self, client: &mut Client, offer: Offer) -> Result<Vec<Verdict>>;
    /// Frees the claims of lapsed leases, and changes nothing else.
    fn look(&mut self, client: &mut Client, keys: &[Key], times: &[i64]) -> Result<Look>;
    fn peek(
        &mut self,
        client: &mut Client,
        keys: &[Key],
        span: Option<Duration>,
    ) -> Result<Vec<bool>>;
    fn stats(&mut self, client: &mut Client) -> Result<Stats>;
}

/// A client of the gate, and the client that replaces it in a forked process.
struct Seat {
    member: Arc<Mutex<Member>>,
    /// The process whose heartbeat shares the member. A fork may copy the member while the heartbeat has it locked.
    heartbeat_process: OnceLock<u32>,
    successor: OnceLock<Box<Seat>>,
}

impl Seat {
    fn new(member: Member) -> Self {
        Self {
            member: Arc::new(Mutex::new(member)),
            heartbeat_process: OnceLock::new(),
            successor: OnceLock::new(),
        }
    }

    fn latest(&self) -> &Self {
        self.successor
            .get()
            .map_or(self, |successor| successor.latest())
    }

    fn is_in_another_process(&self) -> bool {
        self.heartbeat_process
            .get()
            .is_some_and(|process| *process != std::process::id())
    }

    fn member(&self) -> MutexGuard<'_, Member> {
        let mut member = lock(&self.member);
        member.check_process();
        member
    }
}

/// A gate in Redis. Of all its clients, exactly one is told that a key is new.
///
/// If an offer fails, its keys are still new: for this handle at once, and for all clients after its next commit.
///
/// An offer calls a key seen that another [`Worker`] has only claimed, but first waits for a sign of
/// life from that worker. If the worker's lease lapses instead, the key is new.
///
/// ```no_run
/// use bloomgate::gate::{GateOptions, RedisGate, RedisOptions};
/// use bloomgate::Gate;
///
/// let mut gate = RedisGate::open(&RedisOptions::new("redis://localhost", "orders")?, &GateOptions::default())?;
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

impl RedisGate {
    /// Opens the gate and adopts its settings, or makes it from `options`.
    pub fn open(place: &RedisOptions, options: &GateOptions) -> Result<Self> {
        Self::open_in(place, options, &Session::default())
    }

    /// As [`open`](Self::open). The session hears of a new gate, and can cancel a worker's wait.
    pub fn open_in(place: &RedisOptions, options: &GateOptions, session: &Session) -> Result<Self> {
        let mut link = place.link()?;
        let (found, nodes) = (manage::find(&mut link)?, link.discover());
        let (spec, is_new) = match found {
            Some(spec) => (spec, false),
            None if place.must_exist => return Err(manage::no_such_gate(&link)),
            None => {
                let wanted = Spec::new(options, place.layout.unwrap_or_default(), nodes)?;
                // A gate that no client can hold must not be left behind.
                (wanted.layout == Layout::Log)
                    .then(|| wanted.settings.build())
                    .transpose()?;
                let spec = manage::make(&mut link, &wanted)?;
                let is_new = spec.id == wanted.id;
                (spec, is_new)
            }
        };
        let capacity = spec
            .capacity_for(options)?
            .map(Capacity::Keys)
            .or(options.capacity);
        let other_layout = place.layout.filter(|layout| *layout != spec.layout);
        let contradiction = GateOptions {
            capacity,
            ..options.clone()
        }
        .contradiction(&spec.settings)?
        .or(other_layout
            .map(|asked| format!("its layout is {}, not {}", spec.layout.name(), asked.name())));
        if let Some(contradiction) = contradiction {
            return Err(manage::refuse(
                &link,
                format!("{contradiction}; leave that option out, or use another name"),
            ));
        }
        let label = link.label();
        if is_new {
            session.tell(&format!("created the gate {label}"));
        }
        let seat = Seat::new(Member::new(link, &spec)?);
        let mut gate = Self {
            seat,
            place: place.clone(),
            spec,
            label,
            is_new,
        };
        if let Some(worker) = &place.worker {
            gate.start_work(worker.clone(), None)?;
            gate.member()?.client.resume()?;
            // This run may be the replay of a worker that was just killed.
            gate.wait_for_silent_workers(session)?;
        }
        Ok(gate)
    }

    fn start_work(&mut self, worker: Worker, claim_life: Option<Duration>) -> Result<()> {
        let seat = self.seat()?;
        let renewal_period = worker.renewal_period();
        seat.member().client.worker = Some(worker);
        seat.heartbeat_process.get_or_init(std::process::id);
        Heartbeat::start(Arc::downgrade(&seat.member), renewal_period, claim_life);
        Ok(())
    }

    /// From now on, new keys are only claimed until [`commit`](Self::commit), as if the gate had been opened
    /// with the default [`Worker`]. A gate that was opened with a worker stays as it is.
    ///
    /// Unlike a worker, this client carries on if its lease lapses (see [`take_lapse`](Self::take_lapse)),
    /// and a forked child is a client of its own, whose keys are final at once.
    pub fn defer_commits(&mut self) -> Result<()> {
        if self.member()?.client.worker.is_some() {
            return Ok(());
        }
        self.member()?.client.outlives_lapses = true;
        // A program that never commits must not fill Redis with the claims of keys that its window has forgotten.
        let settings = self.settings();
        let mut claim_life = None;
        if let Some(window) = settings.window
            && !settings.event_time
            && !settings.refresh
        {
            claim_life = Some(Duration::from_millis(window.length + 2 * window.resolution));
        }
        self.start_work(Worker::default(), claim_life)
    }

    /// Whether claims of this client have lapsed since the last call, so that their keys may pass a second time.
    /// Only [`defer_commits`](Self::defer_commits) leads to that: a worker gets an error.
    pub fn take_lapse(&mut self) -> bool {
        let seat = self.seat.latest();
        !seat.is_in_another_process() && std::mem::take(&mut seat.member().client.has_lapsed)
    }

    /// Waits until each other worker that has claims has shown a sign of life, or its lease has lapsed.
    pub fn wait_for_silent_workers(&mut self, session: &Session) -> Result<()> {
        const PAUSE: Duration = Duration::from_millis(20);
        let mut silent = self.member()?.client.leases()?;
        let mut pauses = 0;
        while !silent.is_empty() {
            session.check()?;
            std::thread::sleep(PAUSE);
            let leases = self.member()?.client.leases()?;
            silent.retain(|lease| leases.contains(lease));
            pauses += 1;
            if pauses == 100 {
                session.tell("waiting for the lease of a silent worker to lapse");
            }
        }
        Ok(())
    }

    /// The times of `keys`, which is an empty list unless the gate runs on event time.
    fn checked_times<'a>(&self, keys: &[Key], times: Option<&'a [i64]>) -> Result<&'a [i64]> {
        match times {
            Some(times) => self.settings().window_for(keys.len(), times).map(|_| times),
            None => self.settings().check_clocked().map(|()| &[][..]),
        }
    }

    /// Offers `keys`, and tells the keys that another worker has only claimed from those that are seen.
    /// It never waits. Keep the rows of the claimed keys, and ask [`reclaim_keys`](Self::reclaim_keys) later.
    pub fn claim_keys(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<Vec<Verdict>> {
        let times = self.checked_times(keys, times)?;
        self.member()?.offer(keys, times)
    }

    /// Asks again about keys that this handle was told are [`Verdict::Claimed`]. A key is seen once its
    /// claim is final. If the claim has lapsed, the key is offered, and of two equal keys the first is new.
    pub fn reclaim_keys(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<Vec<Verdict>> {
        let times = self.checked_times(keys, times)?;
        Ok(self.member()?.reclaim(keys, times)?.verdicts)
    }

    /// Records what a row is for this gate, unless the gate has such a record. Returns the record in force.
    pub fn propose_row_record(&mut self, json: &str) -> Result<String> {
        let link = &mut self.member()?.client.link;
        manage::row_record(link, Some(json))?.ok_or_else(|| manage::lost_settings(link))
    }

    /// Begins [`Gate::offer_keys`], for a caller that must be able to interrupt its wait. Until the offer
    /// has its verdicts, sleep for its pause and call [`continue_offer`](Self::continue_offer).
    pub fn start_offer(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<WaitingOffer> {
        let times = self.checked_times(keys, times)?;
        WaitingOffer::start(&mut *self.member()?, keys, times)
    }

    /// Takes an offer that this handle started one step further.
    pub fn continue_offer(&mut self, offer: &mut WaitingOffer) -> Result<()> {
        offer.step(&mut *self.member()?)
    }

    fn decide(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<Vec<bool>> {
        let mut offer = self.start_offer(keys, times)?;
        loop {
            if let Some(verdicts) = offer.verdicts() {
                return Ok(verdicts);
            }
            std::thread::sleep(offer.pause());
            self.continue_offer(&mut offer)?;
        }
    }

    /// Takes back the verdict "new" on keys whose rows will not be handled. Each key is new once more:
    /// for this handle at once, and for all clients after its next commit.
    pub fn give_back(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<()> {
        let times = self.checked_times(keys, times)?;
        self.member()?.owed.insert_all(keys, times);
        Ok(())
    }

    /// This process's seat.
    fn seat(&self) -> Result<&Seat> {
        let seat = self.seat.latest();
        if !seat.is_in_another_process() {
            return Ok(seat);
        }
        if self.place.worker.is_some() {
            let problem =
                "a worker's claims stay with its process; open the gate again after a fork".into();
            return Err(Error::State {
                file: self.label.clone(),
                problem,
            });
        }
        let member = Member::new(self.place.link()?, &self.spec)?;
        Ok(seat.successor.get_or_init(|| Box::new(Seat::new(member))))
    }

    fn member(&self) -> Result<MutexGuard<'_, Member>> {
        Ok(self.seat()?.member())
    }

    /// What it is.
    pub fn settings(&self) -> &Settings {
        &self.spec.settings
    }

    /// How it lies in Redis.
    pub fn layout(&self) -> Layout {
        self.spec.layout
    }

    /// Its name and place, with no password.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Whether opening made it.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// The figures of all clients together. [`Gate::stats`] gives the last ones known if this fails.
    pub fn try_stats(&self) -> Result<Stats> {
        self.member()?.stats()
    }

    /// Whether dropping it now would leave something undone: a worker's offers that are not
    /// committed, or keys of a failed offer that were not offered again.
    pub fn is_behind(&self) -> bool {
        let seat = self.seat.latest();
        if seat.is_in_another_process() {
            return false;
        }
        let member = seat.member();
        member.client.has_claims() || member.has_failures()
    }

    /// Makes a worker's pending keys final. Dropping the gate frees them instead.
    /// The keys of a failed offer that were not offered again become new for every client.
    pub fn commit(&mut self) -> Result<()> {
        self.member()?.commit()
    }

    /// The offers so far, for a pipeline that goes on deciding while rows are written.
    pub(crate) fn offers(&self) -> Result<u64> {
        Ok(self.member()?.client.offers)
    }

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
    /// Leaves here and now: the heartbeat's thread may hold the member for a moment longer, and the process may end first.
    fn drop(&mut self) {
        let seat = self.seat.latest();
        if !seat.is_in_another_process() {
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
        self.decide(keys, None)
    }

    fn peek_keys(&mut self, keys: &[Key]) -> Result<Vec<bool>> {
        self.member()?.peek(keys, None)
    }

    fn offer_keys_at(&mut self, keys: &[Key], times: &[i64]) -> Result<Vec<bool>> {
        self.decide(keys, Some(times))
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
