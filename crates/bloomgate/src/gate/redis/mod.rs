//! Gates that many processes share through Redis. `docs/redis.md` is the manual.

mod address;
mod claims;
mod client;
mod direct;
mod link;
mod log;
mod manage;
mod member;
mod options;
mod replica;
mod spec;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::Duration;

pub use address::RedisUrl;
use client::Client;
use member::Member;
pub use options::{Layout, RedisOptions, Worker};
use spec::Spec;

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
    /// The most keys to offer at once.
    fn stride(&self) -> usize;
    fn offer(&mut self, client: &mut Client, offer: Offer) -> Result<Vec<Verdict>>;
    /// Frees the claims of lapsed leases, and changes nothing else.
    fn look(&mut self, client: &mut Client, keys: &[Key]) -> Result<Look>;
    fn peek(&mut self, client: &mut Client, keys: &[Key], span: Option<Duration>) -> Result<Vec<bool>>;
    fn stats(&mut self, client: &mut Client) -> Result<Stats>;
}

/// A gate in Redis. Of all its clients, exactly one is told that a key is new.
///
/// If an offer fails, offer the same keys again on this handle: those that Redis did take are still new.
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
    member: Arc<Mutex<Member>>,
    spec: Spec,
    label: String,
    is_new: bool,
    /// A worker's process, and what keeps the thread that renews its lease alive.
    heartbeat: Option<(u32, mpsc::Sender<()>)>,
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
                (wanted.layout == Layout::Log).then(|| wanted.settings.build()).transpose()?;
                let spec = manage::make(&mut link, &wanted)?;
                let is_new = spec.id == wanted.id;
                (spec, is_new)
            }
        };
        let capacity = spec.capacity_for(options)?.map(Capacity::Keys).or(options.capacity);
        let other_layout = place.layout.filter(|layout| *layout != spec.layout);
        let contradiction = GateOptions { capacity, ..options.clone() }
            .contradiction(&spec.settings)?
            .or(other_layout.map(|asked| format!("its layout is {}, not {}", spec.layout.name(), asked.name())));
        if let Some(contradiction) = contradiction {
            return Err(manage::refuse(&link, format!("{contradiction}; leave that option out, or use another name")));
        }
        let label = link.label();
        if is_new {
            session.tell(&format!("created the gate {label}"));
        }
        let mut gate =
            Self { member: Arc::new(Mutex::new(Member::new(link, &spec)?)), spec, label, is_new, heartbeat: None };
        place.worker.iter().try_for_each(|worker| gate.start_work(worker, session)).map(|()| gate)
    }

    fn start_work(&mut self, worker: &Worker, session: &Session) -> Result<()> {
        self.member()?.client.worker = Some(worker.clone());
        self.member()?.client.resume()?;
        // This run may be the replay of a worker that was just killed.
        self.wait_for_silent_workers(session)?;
        let (alive, stopped) = mpsc::channel();
        let (member, beat) = (Arc::downgrade(&self.member), worker.renewal_period() / 2);
        std::thread::spawn(move || {
            while stopped.recv_timeout(beat) == Err(mpsc::RecvTimeoutError::Timeout) {
                // The owner's next call meets the same fault.
                let _ = member.upgrade().map(|member| lock(&member).client.keep_lease());
            }
        });
        self.heartbeat = Some((std::process::id(), alive));
        Ok(())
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
        self.member()?.reclaim(keys, times)
    }

    /// Records what a row is for this gate, unless the gate has such a record. Returns the record in force.
    pub fn propose_row_record(&mut self, json: &str) -> Result<String> {
        let link = &mut self.member()?.client.link;
        manage::row_record(link, Some(json))?.ok_or_else(|| manage::lost_settings(link))
    }

    fn decide(&mut self, keys: &[Key], times: Option<&[i64]>) -> Result<Vec<bool>> {
        let verdicts = self.claim_keys(keys, times)?;
        Ok(verdicts.into_iter().map(|verdict| verdict == Verdict::New).collect())
    }

    fn member(&self) -> Result<MutexGuard<'_, Member>> {
        if self.heartbeat.as_ref().is_some_and(|(process, _)| *process != std::process::id()) {
            let problem = "a worker's claims stay with its process; open the gate again after a fork".into();
            return Err(Error::State { file: self.label.clone(), problem });
        }
        let mut member = lock(&self.member);
        member.check_process();
        Ok(member)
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
        self.member().is_ok_and(|member| member.client.has_claims() || member.has_failures())
    }

    /// Makes a worker's pending keys final. Dropping the gate frees them instead.
    pub fn commit(&mut self) -> Result<()> {
        let mut member = self.member()?;
        if self.heartbeat.is_some() && member.recall().map(|()| member.has_failures())? {
            let problem = "an offer failed; offer its keys again before you commit".into();
            return Err(Error::State { file: self.label.clone(), problem });
        }
        let offers = member.client.offers;
        member.client.settle(offers)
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
        if let Ok(mut member) = self.member() {
            member.leave();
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
        let Ok(mut member) = self.member() else { return Stats::default() };
        member.stats().unwrap_or_else(|_| member.last_stats.clone())
    }
}
